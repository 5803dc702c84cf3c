"""Narrow down a step in a noisy metric, and tell it from two steps or a slope."""

from collections.abc import Sequence
from dataclasses import replace
from math import expm1, sqrt

import numpy as np

from bisector.model import BuildRuns, Change, Kind, Status, Symptom
from bisector.search.belief import information
from bisector.search.decisions import Conclusion, Settings, Test
from bisector.search.graph import OLD, Floats, Mask
from bisector.search.levels import Estimate, Levels, gaussian_channel
from bisector.search.narrowing import Narrowing
from bisector.search.state import SearchState, Suspects

_REAL = 3.3
"""Deviations at which a difference between two builds is believed."""
_PAIRED = 2.5
"""Deviations that the culprit and its parent must show when run back to back."""
_MOST_PAIRS = 60
_SLOPE = 0.2
"""A step that is less than this share of the whole change is not called the culprit."""


class Scale:
    """The levels of a situation's builds, signed so that the change sought is above zero."""

    def __init__(self, at: SearchState) -> None:
        self._better = at.ends.settings.better or "higher"
        self._fix = at.ends.settings.find_fix
        shown = {
            n: tally.evidence
            for n, tally in at.tallies.items()
            if tally.passes and not tally.certain
        }
        builds = {evidence.key: evidence.observations for evidence in shown.values()}
        self.column = {n: list(builds).index(evidence.key) for n, evidence in shown.items()}
        self.levels = Levels(list(builds.values()), self._better)

    def _good_first(self, older: int, newer: int) -> tuple[int, int]:
        pair = self.column[older], self.column[newer]
        return (pair[1], pair[0]) if self._fix else pair

    def between(self, older: int, newer: int) -> Estimate:
        return self.levels.difference(*self._good_first(older, newer))

    def paired(self, older: int, newer: int) -> tuple[int, Estimate]:
        return self.levels.paired(*self._good_first(older, newer))

    def runs(self, node: int) -> int:
        return int(self.levels.runs[self.column[node]])

    def change(self, estimate: Estimate) -> Change:
        sign = -1 if self._better == "higher" else 1
        ends = [sign * (estimate.value + k * estimate.margin) for k in (0, -sign, sign)]
        return Change(*(expm1(min(v, 50)) if self.levels.logarithmic else v for v in ends))


def _symptom(change: Change) -> Symptom:
    return Symptom(Kind.SLOW, f"the metric is {change} on the bad side")


def caught_stale(
    twins: Sequence[tuple[BuildRuns, BuildRuns]], evidence: Sequence[BuildRuns], settings: Settings
) -> bool:
    """Whether an incremental build has another level than the clean build of its commit."""
    if not twins:
        return False
    builds = {build.key: build.observations for build in evidence}
    levels, keys = Levels(list(builds.values()), settings.better or "higher"), list(builds)
    pairs = [(keys.index(quick.key), keys.index(clean.key)) for quick, clean in twins]
    return any(abs(levels.difference(*pair).z) > _REAL for pair in pairs)


def slowdown(at: SearchState) -> "SlowdownSearch | Test | Conclusion":
    """Show that the ends differ, then choose the part of the range that has the step."""
    scale, graph, ends = Scale(at), at.graph, at.ends
    low, high = OLD, graph.new
    whole = scale.between(low, high)
    runs = min(len(end.observations) for end in (ends.good, ends.bad))
    if ends.good.key == ends.bad.key or runs < 4 or whole.z < _REAL:
        if ends.good.key != ends.bad.key and runs < ends.costs.patience(16, 240) // 2:
            good, bad = ends.good.commit, ends.bad.commit
            return Test((good, bad, bad, good), "comparing the ends")
        change = scale.change(whole)
        reason = f"the bad end is not measurably worse than the good end: {change}"
        conclusion = ends.ending(Status.NOT_REPRODUCED, Symptom(Kind.PASS), reason)
        if ends.settings.guess:
            return replace(conclusion, change=change, look_further=True)
        return ends.surprise() or replace(conclusion, change=change)
    rest = []
    while (middle := _between_levels(at, scale, low, high)) is not None:
        first, second = scale.between(low, middle), scale.between(middle, high)
        # The earlier part wins a near tie, so that noise does not swing the choice.
        if second.value > 1.3 * first.value:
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
        at = at.within(window, low, f"The metric changes in more than one step: also {parts}.")
    return SlowdownSearch(at, scale, (low, high))


def _between_levels(at: SearchState, scale: Scale, low: int, high: int) -> int | None:
    """A build in the range that is clearly at neither end's level."""
    ancestors = at.graph.ancestors
    clearness = {
        n: min(scale.between(low, n).z, scale.between(n, high).z)
        for n in scale.column
        if n not in (low, high) and ancestors(high)[n] and ancestors(n)[low] and scale.runs(n) > 3
    }
    best = max(clearness, key=clearness.__getitem__, default=None)
    return best if best is not None and clearness[best] > _REAL else None


class SlowdownSearch(Narrowing):
    """Runs give a number. Every look at a build has a run of a known build in its midst."""

    def __init__(self, situation: SearchState, scale: Scale, span: tuple[int, int]) -> None:
        self._all, self._span = scale, span
        self._whole = scale.between(OLD, situation.graph.new)
        self._scale = scale if span == (OLD, situation.graph.new) else Scale(situation)
        weights, flat = situation.weights.copy(), situation.flat.copy()
        weights[OLD] = flat[OLD] = 0  # the ends were shown to differ
        super().__init__(replace(situation, weights=weights, flat=flat))

    def step(self) -> Test | Conclusion:
        part = self._all.between(*self._span)
        if part.value < _SLOPE * self._whole.value:
            return self._no_step()
        return super().step()

    def weigh(self, bad: Mask) -> Floats:
        measured = np.array([n in self._scale.column for n in self.visible])
        marks = [bool(self.tallies[n].failures) for n in np.array(self.visible)[~measured]]
        possible, bad = (bad[:, ~measured] == marks).all(axis=1), bad[:, measured]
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

    def gain(self, bad: Mask) -> Floats:
        return information(np.clip(self.belief.classes @ bad, 0, 1), self.channel(1))

    def run(self, node: int, why: str) -> Test:
        known = min((n for n in self._span if n != node), key=self._all.runs)
        return Test((self.name(node), self.name(known), self.name(node)), why, until_failure=True)

    def settle(self, suspects: Suspects, conclusion: Conclusion) -> Test | Conclusion:
        if conclusion.status is Status.INCONCLUSIVE or not (suspects.before and suspects.after):
            return conclusion
        if not {*suspects.before, *suspects.after} <= self._all.column.keys():
            return replace(conclusion, symptom=_symptom(self._all.change(self._whole)))
        newer = suspects.after[0]
        for older in suspects.before:
            pairs, paired = self._all.paired(older, newer)
            step = self._all.between(older, newer)
            if pairs >= 3 and paired.z > _PAIRED and step.z > _REAL:
                continue
            if self.tested[newer].passes >= 2 * _MOST_PAIRS or pairs >= _MOST_PAIRS:
                return self._no_step()
            a, b = self.name(older), self.name(newer)
            return Test((a, b, b, a), "running the candidate and its parent back to back")
        older = suspects.before[0]
        step = self._all.between(older, newer)
        if step.value < _SLOPE * self._whole.value:
            return self._no_step()
        # What is left over on either side may be a second step that no build has yet shown.
        for pair in ((self._span[0], older), (newer, self._span[1])):
            fewest = min(pair, key=self._all.runs)
            if self._all.between(*pair).z > 2 and self._all.runs(fewest) < _MOST_PAIRS / 2:
                a, b = (self.name(n) for n in pair)
                return Test((a, b, b, a), "looking for a second step")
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
