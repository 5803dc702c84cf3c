"""The rules that put a new outcome down to the code, to the machine or to chance.

The caller passes a function that gives runs, so there is no I/O here.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from bisector.hunting.outcome import (
    PASS,
    Counts,
    RunOutcome,
    count_outcomes,
    covers,
    failure_of,
    outcome_of,
    symptom_of,
)
from bisector.hunting.runs import RUN_OVERHEAD
from bisector.hunting.track import Behaviour, PendingBisection
from bisector.model import Observation
from bisector.search.matching import FailurePattern, learn_pattern
from bisector.search.tally import by_chance

TakeRuns = Callable[[str, int], list[Observation]]
"""Returns the first so many of tonight's runs of a commit, and makes those that are missing."""
Cause = Literal["code", "machine", "chance"]

_WORTH_A_LOOK = 0.05
"""A known outcome is looked into once luck would give it so often less often than this."""
_FALSE_ALARM = 0.0005
"""The chance of a false alarm at one look. It is low, as there are many probes and many nights."""
_SECONDS_A_SIDE = 60.0
"""The time that a comparison may spend on each of its two commits."""
_FEWEST_RUNS = 3
"""Even a slow probe gets this many runs a side, so that one stray failure is not bisected."""
_MOST_RUNS = 80
"""Even a quick probe gets no more than this many runs a side."""
_RUNS_FOR_A_STRAY = 25
"""An outcome that does not come again in this many runs is put down to chance."""
_COMMON_AT_OLD = 7
_COMMON_SHARE = 0.7
"""More runs will not set the tip apart once the old commit has shown the outcome
`_COMMON_AT_OLD` times, and this share as often as the tip has."""


class Diagnosis(NamedTuple):
    """Why the tip showed a suspect outcome, and how it compared with an older commit."""

    cause: Cause
    change: PendingBisection


def suspect_outcome(seen: Counts, tonight: Counter[RunOutcome]) -> RunOutcome | None:
    """Return an outcome that is new tonight, or that came much more often than it used to."""
    total = sum(seen.values())
    for outcome, count in tonight.most_common():
        past = seen.get(outcome, 0)
        if not past or by_chance(count, tonight.total(), past, total) < _WORTH_A_LOOK:
            return outcome
    return None


def diagnose(
    take: TakeRuns,
    test: str,
    usual: Behaviour,
    tip: str,
    outcome: RunOutcome,
    *,
    alone: bool = False,
) -> Diagnosis:
    """Run the tip and older commits afresh, until the cause of the suspect outcome is clear."""
    first_runs = take(tip, _FEWEST_RUNS)
    outcome = _without_noise(outcome, [outcome_of(run, test, usual.seen) for run in first_runs])
    known = {*usual.seen, outcome}
    seconds = max(run.seconds for run in first_runs) + RUN_OVERHEAD
    most_runs = int(min(max(_SECONDS_A_SIDE / seconds, _FEWEST_RUNS), _MOST_RUNS))

    def count(commit: str, runs: int) -> Counter[RunOutcome]:
        return count_outcomes(take(commit, runs), test, known)

    for old in _commits_to_compare(usual):
        runs, more_at_tip = _compare(count, old, tip, outcome, most_runs)
        at_old, at_tip = count(old, runs), count(tip, runs)
        if more_at_tip or not at_tip[outcome]:
            break

    cause: Cause = "code" if more_at_tip else "chance"
    if at_tip[outcome] and not more_at_tip:
        # No old commit does better. Either it always came now and then, or the machine changed.
        tonight = count(tip, 2 * runs) if old == tip else at_tip + at_old
        if _more_than_usual(outcome, tonight, usual.seen):
            # If the old commit says nothing tonight, its stored outcomes stand.
            cause = "machine" if at_old else "code"

    examples = [run for run in take(tip, runs) if outcome_of(run, test, known) == outcome]
    if cause == "code" and outcome == PASS:  # A fix is described by the failure that it replaces.
        failures = [run for run in take(old, runs) if outcome_of(run, test) not in (PASS, None)]
        examples = failures or examples
    symptom = symptom_of(examples[0], test) if examples else None
    return Diagnosis(cause, PendingBisection(old, tip, outcome, at_tip, alone, symptom))


def _without_noise(outcome: RunOutcome, at_tip: Sequence[RunOutcome | None]) -> RunOutcome:
    """Drop the message from a failure, if the tip always fails so and the message varies."""
    signatures = [each.signature for each in at_tip if isinstance(each, FailurePattern)]
    if isinstance(outcome, str) or len(signatures) < len(at_tip):
        return outcome
    learnt = learn_pattern(outcome.signature, [outcome.signature, *signatures])
    if learnt.any_message and all(map(learnt.matches, signatures)):
        return failure_of(outcome.signature, any_message=True)
    return outcome


def _commits_to_compare(usual: Behaviour) -> list[str]:
    """List the old commits to try. A fault that comes on some runs may have slipped past `last`."""
    if len(usual.seen) == 1 and usual.last != usual.since:
        return [usual.last, usual.since]
    return [usual.since]


def _compare(
    count: Callable[[str, int], Counter[RunOutcome]],
    old: str,
    tip: str,
    outcome: RunOutcome,
    most_runs: int,
) -> tuple[int, bool]:
    """Run the commits in turns. Give the runs a side, and whether the tip has the outcome more."""
    for runs in range(1, most_runs + 1):
        at_old = count(old, runs)
        at_tip = count(tip, runs)
        old_count, tip_count = at_old[outcome], at_tip[outcome]
        if at_old:
            # A slow probe gets too few runs for the statistics, so all against none has to do.
            all_against_none = runs == most_runs and tip_count == runs and old_count == 0
            luck = by_chance(tip_count, runs, old_count, at_old.total())
            if all_against_none or luck < _FALSE_ALARM:
                return runs, True
        was_a_stray = tip_count == 0 and runs >= _RUNS_FOR_A_STRAY
        common_at_old = old_count >= _COMMON_AT_OLD and old_count >= _COMMON_SHARE * tip_count
        if was_a_stray or common_at_old:
            break
    return runs, False


def _more_than_usual(outcome: RunOutcome, tonight: Counter[RunOutcome], seen: Counts) -> bool:
    past = sum(count for other, count in seen.items() if covers(outcome, other))
    if past == 0 and tonight[outcome] == tonight.total():
        return True
    return by_chance(tonight[outcome], tonight.total(), past, sum(seen.values())) < _FALSE_ALARM
