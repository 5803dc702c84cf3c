"""Compare the metrics of a few builds, by running them in turns until the answer is clear.

The caller passes a function for each build that runs it once, so there is no I/O here.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, log1p
from typing import TYPE_CHECKING, Literal

from bisector.model import Observation, median_metric

if TYPE_CHECKING:
    from bisector.search.levels import Levels

RunOnce = Callable[[], Observation]
Direction = Literal["worse", "better"]

_FEWEST_ROUNDS = 4
"""Fewer rounds than this say too little about the noise."""
_MOST_ROUNDS_TO_PLACE = 30
"""A level that is still unclear after this many rounds lies between the two sides."""
_MOST_ROUNDS_TO_MEASURE = 40
"""A change that this many rounds cannot show is left to add up over later commits."""
_ROUNDS_BEFORE_GIVING_UP = 6
"""A change that is neither shown nor ruled out gets at least this many rounds."""
_PATIENCE_SECONDS = 180.0
"""The time that one measurement may spend in runs, so that a night has time for other probes."""
_REAL_CHANGE = 4.0
"""Deviations at which a change is believed. It is high because we look after every round."""
_STILL_WORSE = 2.0
"""Deviations at which a step that was established earlier is taken to be there still."""


@dataclass(frozen=True)
class Placement:
    """Where a build's metric lies, between a good build's and a slow build's."""

    slow: bool | None
    """None if it lies between the two, or if a run gave no metric."""
    runs: tuple[Observation, ...]
    """The runs of the build in question."""
    unmeasured: Observation | None = None
    """The run, of any of the three builds, that gave no metric."""


@dataclass(frozen=True)
class Measurement:
    """How a new build's metric compares with older ones."""

    ratio: float
    """The new build's metric, divided by the baseline's."""
    moved: Direction | None
    """How it differs from the old build's, or None if it does not."""


def has_metric(run: Observation) -> bool:
    return run.symptom.passed and run.metric is not None


def place_between(good: RunOnce, subject: RunOnce, bad: RunOnce, better: str) -> Placement:
    """Find out whether `subject` is at the level of `good` or at the level of `bad`."""
    own: tuple[Observation, ...] = ()
    for rounds, runs in _take_turns([good, subject, bad], _MOST_ROUNDS_TO_PLACE):
        own = tuple(runs[1])
        for of_build in runs:
            if not has_metric(of_build[-1]):
                return Placement(None, own, unmeasured=of_build[-1])
        if rounds >= _FEWEST_ROUNDS:
            levels = _fit(runs, better)
            from_good = levels.difference(0, 1)
            to_bad = levels.difference(1, 2)
            if abs(from_good.value - to_bad.value) > 2 * from_good.margin:
                return Placement(from_good.value > to_bad.value, own)
    return Placement(None, own)


def measure_change(
    builds: Sequence[RunOnce], *, baseline: int, old: int, new: int, better: str, threshold: float
) -> Measurement | None:
    """Find out whether the metric moved from `old` to `new` by more than the share `threshold`.

    `baseline`, `old` and `new` are places in `builds`. Returns None if a build gives no metric.
    """
    if len(builds) == 1:
        return Measurement(1.0, None)
    least = log1p(threshold)
    moved: Direction | None = None
    for rounds, runs in _take_turns(builds, _MOST_ROUNDS_TO_MEASURE):
        if rounds < _FEWEST_ROUNDS:
            continue
        if not all(any(map(has_metric, of_build)) for of_build in runs):
            return None
        levels = _fit(runs, better)
        step = levels.difference(old, new)
        size = abs(step.value)
        if abs(step.z) > _REAL_CHANGE and size > least:
            moved = "worse" if step.value > 0 else "better"
            break
        ruled_out = size + step.margin < least
        unlikely = size < least and abs(step.z) < 1
        too_long = sum(run.seconds for of_build in runs for run in of_build) > _PATIENCE_SECONDS
        if ruled_out or (rounds >= _ROUNDS_BEFORE_GIVING_UP and (unlikely or too_long)):
            break
    loss = levels.difference(baseline, new).value
    return Measurement(exp(-loss if better == "higher" else loss), moved)


def is_still_worse(
    good: RunOnce, bad: RunOnce, known: Sequence[Sequence[Observation]], better: str, size: float
) -> bool:
    """Say whether `bad` is worse than `good`, by this invocation's runs alone.

    `known` has each one's runs so far, and grows with every run that is made here. The difference
    must be at least half of the share `size` that was seen before. Noise can give a small one.
    """
    turns = _take_turns([bad, good], _MOST_ROUNDS_TO_MEASURE)
    while True:
        measured = min(sum(map(has_metric, runs)) for runs in known)
        if measured >= _FEWEST_ROUNDS and _fit(known, better).difference(0, 1).z > _STILL_WORSE:
            at_good, at_bad = (median_metric(runs) or 0.0 for runs in known)
            if abs(at_bad - at_good) >= abs(size * at_good) / 2:
                return True
        if next(turns, None) is None:
            return False


def _take_turns(
    builds: Sequence[RunOnce], most_rounds: int
) -> Iterator[tuple[int, list[list[Observation]]]]:
    """Run each build once a round, and yield the number of rounds and each build's runs so far.

    Every other round goes backwards, so that a drift in the machine's speed favours no build.
    """
    runs: list[list[Observation]] = [[] for _ in builds]
    order = list(range(len(builds)))
    for rounds in range(1, most_rounds + 1):
        for place in order:
            runs[place].append(builds[place]())
        yield rounds, runs
        order.reverse()


def _fit(runs: Sequence[Sequence[Observation]], better: str) -> "Levels":
    from bisector.search.levels import Levels  # SciPy is slow to import

    return Levels(runs, better)
