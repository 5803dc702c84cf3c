"""Measure the tip against stored builds that are run again, so that the machine cancels out."""

from dataclasses import dataclass
from math import exp, log1p
from typing import Literal

from bisector.hunting.contrast import OutOfTime
from bisector.model import Observation, median_metric
from bisector.session.bench import Bench

_REAL, _SECONDS, _FEWEST, _MOST = 4.0, 180.0, 3, 40


@dataclass(frozen=True)
class Measured:
    ratio: float
    """The tip's metric over the base's."""
    moved: Literal["worse", "better"] | None
    """From the accepted level."""


def measure(bench: Bench, base: str, level: str, tip: str, threshold: float) -> Measured | None:
    """None if one of them gives no metric. Raises OutOfTime."""
    from bisector.search.levels import Levels  # SciPy is slow to import

    space, spec = bench.space, bench.recipe.probe.spec.metric
    assert spec
    builds = {commit: space.built(commit, clean=True) for commit in (base, level, tip)}
    if any(build.failure for build in builds.values()):
        return None
    # Commits that install the same files are one build.
    keys = {commit: bench.rig.key(commit, build) for commit, build in builds.items()}
    order = list({key: commit for commit, key in keys.items()}.values())
    place = {commit: [keys[other] for other in order].index(keys[commit]) for commit in keys}
    if len(order) == 1:
        return Measured(1.0, None)
    runs: list[list[Observation]] = [[] for _ in order]
    for turn in range(1, _MOST + 1):
        for n in range(len(order))[:: 1 if turn % 2 else -1]:
            if space.clock.out_of_time:
                raise OutOfTime
            runs[n].append(bench.observe(order[n], clean=True))
        if turn < _FEWEST:
            continue
        if any(median_metric([run for run in own if run.symptom.passed]) is None for own in runs):
            return None
        levels = Levels(runs, spec.better)
        step, least = levels.difference(place[level], place[tip]), log1p(threshold)
        real = abs(step.z) > _REAL and abs(step.value) > least and turn > _FEWEST
        spent = sum(run.seconds for own in runs for run in own) > _SECONDS and turn > 2 * _FEWEST
        if (
            real
            or spent
            or place[level] == place[tip]
            or abs(step.value) + step.margin < 1.5 * least
        ):
            break
    worse = levels.difference(place[base], place[tip]).value
    ratio = exp(-worse if spec.better == "higher" else worse)
    return Measured(ratio, None if not real else "worse" if step.value > 0 else "better")
