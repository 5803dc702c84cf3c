"""Narrow down a step in a noisy metric, and tell it from two steps or a slope."""

from collections.abc import Sequence
from dataclasses import replace
from math import expm1, sqrt
from typing import assert_never

import numpy as np

from bisector.model import BuildRuns, Change, Kind, Status, Symptom
from bisector.search.belief import information
from bisector.search.decisions import Conclusion, Settings, Test
from bisector.search.graph import OLD, Floats, Mask
from bisector.search.levels import Estimate, Levels, gaussian_channel
from bisector.search.narrowing import Narrowing
from bisector.search.state import SearchState, Suspects

# The first three limits are in standard deviations.
_REAL = 3.3
"""Two builds differ from here on. Luck gets this far once in 2,000, and we compare many times."""
_PAIRED = 2.5
"""What the culprit and its parent must show back to back. It is lower, as a second check."""
_SUSPICIOUS = 2
"""A difference beside the culprit that is not yet believed, but is worth more runs."""

_LEAST_RUNS = 4
"""With fewer runs than this, one outlier could decide a build's level."""
_LEAST_PAIRS = 3
"""With fewer back-to-back pairs than this, their median cannot expose an outlier."""
_MOST_PAIRS = 60
"""A step that this many back-to-back pairs do not show is too small to blame on a commit."""
_RUNS_FOR_THE_ENDS = (16, 240)
"""The fewest and the most runs of both ends together, before they are said not to differ."""

_SLOPE = 0.2
"""A step that is less than this share of the whole change is not called the culprit."""
_CLEARLY_LARGER = 1.3
"""A later step is followed only if it is this much larger, so noise does not swing the choice."""
_LARGEST_LOG_CHANGE = 50
"""The interval from very few runs can be so wide that its exponential would overflow."""


class Scale:
    """The metric's level for each build, signed so that the change sought is above zero."""

    def __init__(self, state: SearchState) -> None:
        self._better = state.ends.settings.better or "higher"
        self._fix = state.ends.settings.find_fix
        shown = {
            n: tally.evidence
            for n, tally in state.tallies.items()
            if tally.passes and not tally.certain
        }
        builds = {evidence.key: evidence.observations for evidence in shown.values()}
        self.column = {n: list(builds).index(evidence.key) for n, evidence in shown.items()}
        """Each measured commit's number in `levels`. Identical installs share one."""
        self.levels = Levels(list(builds.values()), self._better)

    def _good_first(self, older: int, newer: int) -> tuple[int, int]:
        if self._fix:
            return self.column[newer], self.column[older]
        return self.column[older], self.column[newer]

    def between(self, older: int, newer: int) -> Estimate:
        """Estimate the change between two commits, from all runs."""
        return self.levels.difference(*self._good_first(older, newer))

    def paired(self, older: int, newer: int) -> tuple[int, Estimate]:
        """Count the two commits' back-to-back runs, and estimate the change from those alone."""
        return self.levels.paired(*self._good_first(older, newer))

    def runs(self, node: int) -> int:
        return int(self.levels.runs[self.column[node]])

    def change(self, estimate: Estimate) -> Change:
        """Turn an estimate of how much worse the metric is into the share by which it moved."""
        moved = -estimate.value if self._better == "higher" else estimate.value
        return Change(
            size=self._as_share(moved),
            low=self._as_share(moved - estimate.margin),
            high=self._as_share(moved + estimate.margin),
        )

    def _as_share(self, difference: float) -> float:
        if self.levels.logarithmic:
            return expm1(min(difference, _LARGEST_LOG_CHANGE))
        return difference


def _back_to_back(first: str, second: str, why: str) -> Test:
    """Run two builds in the order ABBA, in which a steady drift of the machine cancels."""
    return Test((first, second, second, first), why)


def _symptom(change: Change) -> Symptom:
    return Symptom(Kind.SLOW, f"the metric is {change} on the bad side")


def caught_stale(
    twins: Sequence[tuple[BuildRuns, BuildRuns]], evidence: Sequence[BuildRuns], settings: Settings
) -> bool:
    """Say whether an incremental build has another level than the clean build of its commit."""
    if not twins:
        return False
    builds = {build.key: build.observations for build in evidence}
    levels = Levels(list(builds.values()), settings.better or "higher")
    keys = list(builds)
    pairs = [(keys.index(incremental.key), keys.index(clean.key)) for incremental, clean in twins]
    return any(abs(levels.difference(*pair).z) > _REAL for pair in pairs)


def slowdown(state: SearchState) -> "SlowdownSearch | Test | Conclusion":
    """Show that the ends differ, then choose the part of the range that has the step."""
    scale = Scale(state)
    graph = state.graph
    low, high = OLD, graph.new
    if step := _unless_the_ends_differ(state, scale):
        return step
    rest = []
    while (middle := _between_levels(state, scale, low, high)) is not None:
        first, second = scale.between(low, middle), scale.between(middle, high)
        if second.value > _CLEARLY_LARGER * first.value:
            rest.append((low, middle))
            low = middle
        else:
            rest.append((middle, high))
            high = middle
    if rest:
        parts = "; ".join(
            f"{scale.change(scale.between(a, b))} from {graph.names[a]} to {graph.names[b]}"
            for a, b in sorted(rest)
        )
        window = graph.ancestors(high) & ~graph.ancestors(low)
        state = state.within(
            window, low, f"The metric changes in more than one step: also {parts}."
        )
    return SlowdownSearch(state, scale, (low, high))


def _unless_the_ends_differ(state: SearchState, scale: Scale) -> Test | Conclusion | None:
    """Give more runs of the ends, or the conclusion that they are alike. None if they differ."""
    ends = state.ends
    whole = scale.between(OLD, state.graph.new)
    runs = min(len(ends.good.observations), len(ends.bad.observations))
    if ends.good.key != ends.bad.key:
        if runs >= _LEAST_RUNS and whole.z >= _REAL:
            return None
        if runs < ends.costs.patience(*_RUNS_FOR_THE_ENDS) // 2:
            return _back_to_back(ends.good.commit, ends.bad.commit, "comparing the ends")
    change = scale.change(whole)
    reason = f"the bad end is not measurably worse than the good end: {change}"
    conclusion = ends.ending(Status.NOT_REPRODUCED, Symptom(Kind.PASS), reason)
    if ends.settings.guess:
        return replace(conclusion, change=change, look_further=True)
    return ends.surprise() or replace(conclusion, change=change)


def _between_levels(state: SearchState, scale: Scale, low: int, high: int) -> int | None:
    """Find a build in the range that is clearly at neither end's level."""
    ancestors = state.graph.ancestors
    clearness = {
        n: min(scale.between(low, n).z, scale.between(n, high).z)
        for n in scale.column
        if n not in (low, high)
        and ancestors(high)[n]
        and ancestors(n)[low]
        and scale.runs(n) >= _LEAST_RUNS
    }
    best = max(clearness, key=clearness.__getitem__, default=None)
    return best if best is not None and clearness[best] > _REAL else None


class SlowdownSearch(Narrowing):
    """The search for a step in a metric, between the two commits of `span`.

    Each test of a build has a run of one of those two in the middle, so that drift cancels.
    """

    def __init__(self, state: SearchState, scale: Scale, span: tuple[int, int]) -> None:
        self._all = scale
        """The levels of all builds. `_scale` has only those within the span."""
        self._span = span
        self._whole = scale.between(OLD, state.graph.new)
        self._scale = scale if span == (OLD, state.graph.new) else Scale(state)
        # The ends were shown to differ, so there is a culprit.
        weights = state.weights.copy()
        weights[OLD] = 0
        flat = state.flat.copy()
        flat[OLD] = 0
        super().__init__(replace(state, weights=weights, flat=flat))

    def step(self) -> Test | Conclusion:
        part = self._all.between(*self._span)
        if part.value < _SLOPE * self._whole.value:
            return self._no_step()
        return super().step()

    def weigh(self, bad: Mask) -> Floats:
        measured = np.array([n in self._scale.column for n in self.visible])
        # A build with a verdict and no metric was marked by hand, and a class must agree with it.
        marks = [bool(self.tallies[n].failures) for n in np.array(self.visible)[~measured]]
        possible = (bad[:, ~measured] == marks).all(axis=1)
        bad = bad[:, measured]
        columns = [self._scale.column[n] for n in np.array(self.visible)[measured]]
        design = bad[:, [columns.index(column) for column in sorted({*columns})]]
        # Commits that install the same files share a column, so no step lies between them.
        possible &= (design[:, columns] == bad).all(axis=1)
        likelihood = np.zeros(len(bad))
        if possible.any():
            likelihood[possible] = self._scale.levels.one_step(design[possible])
        return likelihood

    def channel(self, runs: int) -> Floats:
        # One run in three goes to the known build.
        step = self._all.between(*self._span).value
        return gaussian_channel(step / self._all.levels.noise * sqrt(runs * 2 / 3))

    def gain(self, bad: Mask, favourite: Mask | None = None) -> Floats:
        return information(np.clip(self.belief.classes @ bad, 0, 1), self.channel(1))

    def run(self, node: int, why: str) -> Test:
        known = min((n for n in self._span if n != node), key=self._all.runs)
        return Test((self.name(node), self.name(known), self.name(node)), why, until_failure=True)

    def settle(self, suspects: Suspects, conclusion: Conclusion) -> Test | Conclusion:
        match conclusion.status:
            case Status.FOUND | Status.RANGE:
                return self._confirm_step(suspects, conclusion)
            case Status.INCONCLUSIVE | Status.NO_GOOD | Status.NOT_REPRODUCED:
                return conclusion
            case _:
                assert_never(conclusion.status)

    def _confirm_step(self, suspects: Suspects, conclusion: Conclusion) -> Test | Conclusion:
        """Run the two sides of the step back to back, and look for a second step beside it."""
        if not (suspects.before and suspects.after):
            return conclusion
        if not {*suspects.before, *suspects.after} <= self._all.column.keys():
            return replace(conclusion, symptom=_symptom(self._all.change(self._whole)))
        newer = suspects.after[0]
        for older in suspects.before:
            pairs, paired = self._all.paired(older, newer)
            step = self._all.between(older, newer)
            if pairs >= _LEAST_PAIRS and paired.z > _PAIRED and step.z > _REAL:
                continue
            if self.tested[newer].passes >= 2 * _MOST_PAIRS or pairs >= _MOST_PAIRS:
                return self._no_step()
            why = "running the candidate and its parent back to back"
            return _back_to_back(self.name(older), self.name(newer), why)
        older = suspects.before[0]
        step = self._all.between(older, newer)
        if step.value < _SLOPE * self._whole.value:
            return self._no_step()
        # What is left over on either side may be a second step that no build has yet shown.
        low, high = self._span
        for start, end in ((low, older), (newer, high)):
            runs = min(self._all.runs(start), self._all.runs(end))
            if self._all.between(start, end).z > _SUSPICIOUS and runs < _MOST_PAIRS / 2:
                return _back_to_back(self.name(start), self.name(end), "looking for a second step")
        change = self._all.change(step)
        return replace(conclusion, change=change, symptom=_symptom(change))

    def unfinished(self, reason: str) -> Conclusion:
        change = self._all.change(self._whole)
        return replace(super().unfinished(reason), change=change, symptom=_symptom(change))

    def _no_step(self) -> Conclusion:
        reason = (
            f"the metric moves by {self._all.change(self._whole)} between the ends, but as a "
            "slope: no step was found that makes a fifth of it"
        )
        return replace(self.unfinished(reason), candidates=(), confidence=None)
