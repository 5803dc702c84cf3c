"""The rules that put a new outcome down to the code, to the machine or to chance.

The caller passes a function that gives runs, so there is no I/O here.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from bisector.hunting.outcome import (
    count_outcomes,
    covers,
    failure_name,
    failure_pattern,
    outcome_of,
)
from bisector.hunting.probes import RUN_OVERHEAD
from bisector.hunting.track import Behaviour
from bisector.model import Observation
from bisector.search.matching import learn_pattern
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


@dataclass(frozen=True)
class Diagnosis:
    """Why the tip showed a suspect outcome."""

    cause: Cause
    outcome: str
    old: str
    """The commit that the tip was compared with. If the code is the cause, it is the good end."""
    at_tip: Counter[str]
    example: Observation | None
    """A run of the tip that shows the outcome, or None if it did not come again."""


@dataclass(frozen=True)
class _Comparison:
    """The outcomes of the same number of runs of an older commit and of the tip."""

    runs: int
    at_old: Counter[str]
    at_tip: Counter[str]
    more_at_tip: bool


def suspect_outcome(seen: Mapping[str, int], tonight: Counter[str]) -> str | None:
    """Return an outcome that is new tonight, or that came much more often than it used to."""
    total = sum(seen.values())
    for outcome, count in tonight.most_common():
        past = seen.get(outcome, 0)
        if not past or by_chance(count, tonight.total(), past, total) < _WORTH_A_LOOK:
            return outcome
    return None


def diagnose(take: TakeRuns, test: str, usual: Behaviour, tip: str, outcome: str) -> Diagnosis:
    """Run the tip and older commits afresh, until the cause of the suspect outcome is clear."""
    first_runs = take(tip, _FEWEST_RUNS)
    outcome = _without_noise(outcome, [outcome_of(run, test, usual.seen) for run in first_runs])
    known = {*usual.seen, outcome}
    seconds = max(run.seconds for run in first_runs) + RUN_OVERHEAD
    most_runs = int(min(max(_SECONDS_A_SIDE / seconds, _FEWEST_RUNS), _MOST_RUNS))

    def count(commit: str, runs: int) -> Counter[str]:
        return count_outcomes(take(commit, runs), test, known)

    for old in _commits_to_compare(usual):
        found = _compare(count, old, tip, outcome, most_runs)
        if found.more_at_tip or not found.at_tip[outcome]:
            break

    cause: Cause
    if found.more_at_tip:
        cause = "code"
    elif not found.at_tip[outcome]:
        cause = "chance"
    else:
        # No old commit does better. Either it always came now and then, or the machine changed.
        tonight = count(tip, 2 * found.runs) if old == tip else found.at_tip + found.at_old
        if not _more_than_usual(outcome, tonight, usual.seen):
            cause = "chance"
        elif found.at_old:
            cause = "machine"
        else:
            cause = "code"  # the old commit says nothing tonight, so its stored outcomes stand
    examples = (run for run in take(tip, found.runs) if outcome_of(run, test, known) == outcome)
    return Diagnosis(cause, outcome, old, found.at_tip, next(examples, None))


def _without_noise(outcome: str, at_tip: Sequence[str | None]) -> str:
    """Drop the message from a failure's name, if the tip always fails so and the message varies."""
    exact = failure_pattern(outcome)
    patterns = [failure_pattern(other or "") for other in at_tip]
    signatures = [pattern.signature for pattern in patterns if pattern]
    if exact is None or len(signatures) < len(at_tip):
        return outcome
    learnt = learn_pattern(exact.signature, [exact.signature, *signatures])
    return failure_name(learnt) if all(map(learnt.matches, signatures)) else outcome


def _commits_to_compare(usual: Behaviour) -> list[str]:
    """List the old commits to try. A fault that comes on some runs may have slipped past `last`."""
    if len(usual.seen) == 1 and usual.last != usual.since:
        return [usual.last, usual.since]
    return [usual.since]


def _compare(
    count: Callable[[str, int], Counter[str]], old: str, tip: str, outcome: str, most_runs: int
) -> _Comparison:
    """Run the two commits in turns, until the tip shows the outcome more or clearly does not."""
    for runs in range(1, most_runs + 1):
        at_old = count(old, runs)
        at_tip = count(tip, runs)
        old_count, tip_count = at_old[outcome], at_tip[outcome]
        if at_old:
            # A slow probe gets too few runs for the statistics, so all against none has to do.
            all_against_none = runs == most_runs and tip_count == runs and old_count == 0
            luck = by_chance(tip_count, runs, old_count, at_old.total())
            if all_against_none or luck < _FALSE_ALARM:
                return _Comparison(runs, at_old, at_tip, more_at_tip=True)
        was_a_stray = tip_count == 0 and runs >= _RUNS_FOR_A_STRAY
        common_at_old = old_count >= _COMMON_AT_OLD and old_count >= _COMMON_SHARE * tip_count
        if was_a_stray or common_at_old:
            break
    return _Comparison(runs, at_old, at_tip, more_at_tip=False)


def _more_than_usual(outcome: str, tonight: Counter[str], seen: Mapping[str, int]) -> bool:
    past = sum(count for other, count in seen.items() if covers(outcome, other))
    if past == 0 and tonight[outcome] == tonight.total():
        return True
    return by_chance(tonight[outcome], tonight.total(), past, sum(seen.values())) < _FALSE_ALARM
