from random import Random

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.simulate import KINDS
from benchmarks.trials.histories import COMPILED, UNUSED, Fault, History, branchy, linear, pick
from benchmarks.worlds import World
from bisector import Kind, Status
from bisector.search import Costs, Settings
from bisector.search.belief import support_from_a_run

COSTS = Costs(build=60, run=2)


def world(*faults, commits=100, noise=0.0, seed=0):
    rng = Random(seed)
    history = linear(rng, commits=commits)
    history.faults, history.noise = list(faults), noise
    return World(history, rng)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_history(kind):
    for seed in range(3):
        simulated = KINDS[kind](Random(seed))
        expected = "right" if simulated.history.answer else "silent"
        assert simulated.judge(simulated.search(COSTS)) == expected


@given(st.data())
def test_the_true_culprit_is_always_a_candidate(data):
    size = data.draw(st.integers(2, 25))
    some = [st.lists(st.integers(0, n), min_size=1, max_size=3, unique=True) for n in range(size)]
    parents = [(), *(tuple(data.draw(choice)) for choice in some)]
    commit = st.integers(1, size)
    history = History(parents, [COMPILED[0]] * (size + 1), old=data.draw(commit) - 1, new=size)
    culprit = data.draw(commit)
    history.plant("wrong", culprit)
    for kind in data.draw(st.lists(st.sampled_from(["broken", "crash"]), max_size=2)):
        history.faults.append(Fault(kind, data.draw(commit), data.draw(commit)))
    simulated = World(history, Random(0))
    old, new = (simulated.faults_in(simulated.reach[end]) for end in (history.old, size))
    assume(not old and [fault.kind for fault in new] == ["wrong"])
    conclusion = simulated.search(COSTS)
    assert str(culprit) in conclusion.candidates
    assert (conclusion.status is Status.FOUND) <= (len(conclusion.candidates) == 1)


def test_a_deterministic_fault_costs_no_more_builds_than_halving():
    simulated = world(Fault("wrong", 77), commits=256)
    assert simulated.search(COSTS).candidates == ("77",)
    assert simulated.builds <= 9
    assert simulated.rebuilds <= 2


@pytest.mark.parametrize("seed", ["2:noisy-good:28", "2:noisy-good:48"])
def test_a_good_build_with_a_few_unlucky_runs_is_not_blamed(seed):
    simulated = KINDS["noisy-good"](Random(seed))
    assert simulated.judge(simulated.search(COSTS)) == "right"


def test_dear_runs_are_made_less_often():
    cheap, dear = world(Fault("wrong", 77)), world(Fault("wrong", 77))
    assert cheap.search(COSTS).candidates == dear.search(Costs(60, 960)).candidates == ("77",)
    assert dear.runs < 0.7 * cheap.runs


def test_a_run_supports_a_guess_by_how_far_the_two_rates_are_apart():
    if_right, if_wrong = np.array([0.5, 0.0, 0.3]), np.array([0.25, 0.5, 0.3])
    assert support_from_a_run(if_right, if_wrong) == pytest.approx([0.2075, 1, 0], abs=1e-4)


def test_a_right_guess_is_confirmed_with_no_more_builds_even_if_they_are_quick():
    simulated = world(Fault("wrong", 77))
    assert simulated.search(Costs(build=0.5, run=3), weights={"77": 1e4}).candidates == ("77",)
    assert simulated.builds == 2


def test_a_misleading_prior_costs_builds_and_not_the_answer():
    simulated = world(Fault("wrong", 40, rate=0.5))
    assert simulated.search(COSTS, weights={"40": 1e-3}).candidates == ("40",)


def test_commits_that_the_build_does_not_read_are_tried_last():
    simulated = world(Fault("wrong", 40), commits=256)
    simulated.history.paths = [COMPILED[0] if n % 8 == 0 else UNUSED[0] for n in range(257)]
    simulated.__post_init__()
    assert simulated.search(COSTS).candidates == ("40",)
    assert simulated.builds <= 7


def test_a_long_hidden_stretch_is_not_walked():
    simulated = world(Fault("broken", 100, 200), Fault("wrong", 150), commits=300)
    conclusion = simulated.search(COSTS)
    assert conclusion.status is Status.RANGE
    assert conclusion.candidates == tuple(map(str, range(100, 201)))
    assert "were not built" in conclusion.reason
    assert simulated.builds < 35


def test_an_island_in_a_short_stretch_narrows_the_range():
    faults = Fault("broken", 40, 45), Fault("broken", 46, 52), Fault("wrong", 48)
    assert world(*faults).search(COSTS).candidates == tuple(map(str, range(46, 53)))


def test_not_reproduced_says_what_rate_is_ruled_out():
    conclusion = world().search(COSTS)
    assert conclusion.status is Status.NOT_REPRODUCED
    assert "passed 90 runs, which rules out a failure rate above 5.7%" in conclusion.reason


def test_repeat_is_a_floor():
    simulated = world(Fault("wrong", 7), commits=16)
    simulated.search(COSTS, Settings(repeat=20))
    assert min(len(build.observations) for build in simulated.evidence()) >= 20


def test_a_fault_that_came_back_is_reported_where_it_was_seen():
    simulated = world(Fault("wrong", 10, 30), Fault("wrong", 70))
    for commit in (20, 50):
        simulated.probe(commit, clean=False)
    conclusion = simulated.search(COSTS)
    assert conclusion.candidates == ("70",)
    assert "fixed and came back" in conclusion.notes[0]


def test_a_slowdown_has_a_size_and_an_interval():
    conclusion = world(Fault("slow", 33, rate=0.2), noise=0.02).search(COSTS)
    assert (conclusion.candidates, conclusion.symptom.kind) == (("33",), Kind.SLOW)
    assert -0.25 < conclusion.change.low < -0.2 < conclusion.change.high < -0.15


@pytest.mark.parametrize("seed", range(4))
def test_two_steps_are_said_to_be_two(seed):
    faults = Fault("slow", 20, rate=0.1), Fault("slow", 70, rate=0.2)
    conclusion = world(*faults, noise=0.02, seed=seed).search(COSTS)
    assert conclusion.candidates == ("70",)
    assert "more than one step" in conclusion.notes[0]


@pytest.mark.parametrize("noise", [1e-9, 0.01, 0.04])
def test_a_slope_blames_nobody(noise):
    faults = [Fault("slow", n, rate=0.003) for n in range(1, 101)]
    conclusion = world(*faults, noise=noise).search(COSTS)
    assert conclusion.status is Status.INCONCLUSIVE
    assert "slope" in conclusion.reason


@pytest.mark.parametrize("seed", range(12))
def test_two_steps_among_merges_end_at_one_of_them_or_at_nobody(seed):
    rng = Random(seed)
    history = branchy(rng)
    steps = [pick(rng, history) for _ in range(2)]
    history.faults, history.noise = [Fault("slow", n, rate=0.15) for n in steps], 0.02
    conclusion = World(history, rng).search(COSTS)
    assert conclusion.status is Status.INCONCLUSIVE or int(*conclusion.candidates) in steps
