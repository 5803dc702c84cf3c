"""No ending excludes the guilty, whichever entrance, shortcut and disturbances meet."""

import re
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from bisector.bisecting import gate
from tests.simulation.disturbances import (
    edited_probe,
    flaky_fault,
    flaky_on_both_sides,
    returning_fault,
)
from tests.simulation.entrances import ENTRANCES, git_picks, no_shortcut, old_marks, priors, search
from tests.simulation.play import CROSSINGS, play, play_three, play_with, without

NEEDS_THE_CHECK = {
    "marks_are_current": 75,
    "builds_were_made_here": 77,
    "runs_hold_now": 912,
    "device_worked": 976,
    "difference_is_not_luck": 161,
    "change_was_not_undone": 518,
    "no_long_stretch_is_untested": 212,
    "broken_builds_have_a_control": 812,
    "settings_are_the_same": 378,
    "good_side_works": 714,
    "repairs_are_innocent": 252,
    "one_project_moved": 5,
    "application_agrees": 74,
    "git_agrees": 338,
}
"""For each check, a search that goes wrong without it. `benchmarks.simulation` finds them."""


@pytest.mark.parametrize("entrance", range(len(ENTRANCES)), ids=[e.__name__ for e in ENTRANCES])
def test_every_crossing(entrance):
    outcomes = Counter()
    for number in range(entrance, CROSSINGS, len(ENTRANCES)):
        played = play(number)
        assert played.outcome != "wrong", f"{number}\n{played}"
        outcomes[played.outcome] += 1
    # Saying nothing is never wrong, so most searches must name the guilty too.
    least = {"reproduce": 0.3, "report_after_an_interrupt": 0}.get(
        ENTRANCES[entrance].__name__, 0.7
    )
    assert outcomes["right"] >= least * outcomes.total()


@pytest.mark.parametrize("check", gate.CHECKS, ids=lambda check: check.__name__)
def test_each_check_is_needed(check):
    number = NEEDS_THE_CHECK[check.__name__]
    assert play(number).outcome != "wrong"
    with without(check):
        assert play(number).outcome == "wrong"


@pytest.mark.parametrize(
    "number",
    [
        pytest.param(2578, id="a stale build hides that the fault was gone"),
        pytest.param(2599, id="an outage hides that the fault was gone"),
        pytest.param(18676, id="noise seems to confirm an edited probe's slowdown"),
        pytest.param(20871, id="an earlier outage is taken for the build's error"),
        pytest.param(38372, id="a driver that does nothing seems to clear a repair"),
        pytest.param(39727, id="an outage has just ended at the good end"),
        pytest.param(66676, id="an outage's error comes and goes during the control"),
        pytest.param(90343, id="a wedged device hides a crash that builds gave before"),
        pytest.param(90419, id="an imported build contradicts the candidates"),
        pytest.param(92303, id="an outage's failure is stored for a build that always crashes"),
    ],
)
def test_searches_that_two_disturbances_together_could_mislead(number):
    assert play(number).outcome == "right"


@pytest.mark.parametrize(
    ("shortcut", "disturbances", "seed"),
    [
        pytest.param(priors, [flaky_on_both_sides, returning_fault], 8, id="noise hides a mend"),
        pytest.param(priors, [flaky_on_both_sides, returning_fault], 320, id="luck hides a return"),
        pytest.param(old_marks, [flaky_fault], 256, id="luck makes a sound build look stale"),
        pytest.param(no_shortcut, [flaky_fault, edited_probe], 18, id="the parent has it now"),
        pytest.param(priors, [flaky_on_both_sides, edited_probe], 26, id="its noise has grown"),
    ],
)
def test_a_few_runs_of_a_flaky_probe_clear_no_commit(shortcut, disturbances, seed):
    assert play_with(search, shortcut, disturbances, Random(f"g{seed}")).outcome == "right"


def test_a_verdict_for_git_is_settled_by_whichever_run_tells_most():
    played = play_with(search, git_picks, [flaky_on_both_sides, returning_fault], Random("g123"))
    assert played.outcome == "right"
    assert played.machine.step < 500


@pytest.mark.parametrize("number", [27254, 29235, 62527])
def test_noise_does_not_confirm_a_reported_slowdown(number):
    assert play(number).answer.conclusion.status == "not-reproduced"


@pytest.mark.parametrize(
    "number",
    [
        pytest.param(793, id="the application's fault is gone later, in a stack"),
        pytest.param(5301, id="the lender of a repair brought the fault, and was reverted"),
        pytest.param(11159, id="an outage ends just before the control's build"),
        pytest.param(12082, id="the second of two repairs switches the fault on"),
        pytest.param(16203, id="a mix of a stack does not build, which is not the symptom"),
        pytest.param(21548, id="a revert's stored runs contradict those that it has now"),
    ],
)
def test_searches_that_three_disturbances_together_could_mislead(number):
    assert play_three(number).outcome != "wrong"


def test_a_revert_of_a_fix_is_not_cleared_by_a_driver_that_does_nothing():
    assert play(53662).outcome != "wrong"


def test_only_the_gate_makes_an_answer_and_only_the_summary_a_result_that_blames():
    def files_with(pattern):
        return {f.name for f in Path("bisector").rglob("*.py") if re.search(pattern, f.read_text())}

    assert files_with(r"(?<!\w)(?<!class )Answer\(") == {"gate.py"}
    assert files_with(r"(?<!\w)Result\((?!\s*(Status\.(INCONCLUSIVE|NOT_REP)|Record))") == {
        "summary.py"
    }
