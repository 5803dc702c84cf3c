"""The loop that failures and slowdowns share: test for information, confirm, conclude."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from bisector.model import Status, Verdict
from bisector.search.belief import Belief, information, splitters
from bisector.search.decisions import Conclusion, Test
from bisector.search.graph import OLD, Floats, Ints, Mask
from bisector.search.hidden import chance_stray, chance_visible
from bisector.search.qualify import Qualifier
from bisector.search.state import SearchState, Suspects

_CONFIRM_FROM = 0.97
"""Clean builds start at this chance, so that the last runs are spent on them."""
_MOST_RUNS = 600
"""Of one build. Past this the runs contradict the model, and more of them would not help."""
_WALK, _REST = 16, 8
"""A hidden stretch is walked for this many builds, and then only if this few are left."""
_CHANCES = np.linspace(0, 1, 65)


class Narrowing(ABC):
    """One decision. A subclass supplies the likelihood and says how a build is run."""

    def __init__(self, situation: SearchState) -> None:
        self.at, self.graph = situation, situation.graph
        self.settings, self.costs = situation.ends.settings, situation.ends.costs
        self.tallies = situation.tallies
        # Once incremental builds are distrusted they are hints, to be built again if they matter.
        self.usable = {
            n: tally
            for n, tally in self.tallies.items()
            if tally.evidence.clean or not situation.distrust
        }
        self.tested = situation.aside | self.usable
        self.visible = [n for n, tally in self.tallies.items() if tally.runs]
        situation.partition.refine(self.tallies)
        self.nodes = list(self.tallies)
        self._behind = situation.partition.behind(self.nodes)
        self.bad = self._behind ^ self.settings.find_fix
        self.bad[situation.partition.label[OLD]] = True  # no commit did it: it was always so
        self._likelihood = self.weigh(self.bad[:, [self.nodes.index(n) for n in self.visible]])
        self.belief = Belief(situation.partition, situation.weights, self._likelihood)

    @abstractmethod
    def weigh(self, bad: Mask) -> Floats:
        """Each class's likelihood, given which of the visible builds it would make bad."""

    @abstractmethod
    def channel(self, runs: int) -> Floats:
        """The chance of each outcome of so many runs: one row if good, one if bad."""

    @abstractmethod
    def gain(self, bad: Mask) -> Floats:
        """The bits in one more run of each build, given which classes would make it bad."""

    @abstractmethod
    def run(self, node: int, why: str) -> Test:
        """The runs that make up one look at a build."""

    @abstractmethod
    def settle(self, suspects: Suspects, conclusion: Conclusion) -> Test | Conclusion:
        """The last checks, which do not lean on the model."""

    def step(self) -> Test | Conclusion:
        step = self._ask_picker() or self._decide()
        if isinstance(step, Test):
            return replace(step, remaining=len(self._best_group(self._likelihood, max).members))
        return step

    def unfinished(self, reason: str) -> Conclusion:
        """The best range so far."""
        flat = Belief(self.at.partition, self.at.flat, self._likelihood)
        members = flat.plausible(self.settings.confidence)
        members[: self.graph.first] = False
        confidence = float(flat.commits[members].sum())
        return replace(
            self._conclusion(Status.INCONCLUSIVE, np.flatnonzero(members), confidence),
            reason=reason,
        )

    def name(self, node: int) -> str:
        return self.graph.names[node]

    def _chance_bad(self) -> dict[int, float]:
        chances = np.clip(self.belief.classes @ self.bad, 0, 1)
        return dict(zip(self.nodes, chances.tolist(), strict=True))

    def _verdicts(self) -> dict[str, Verdict]:
        chances = self._chance_bad()
        return {
            self.name(n): "skip" if tally.hidden else "bad" if chances[n] > 0.5 else "good"
            for n, tally in self.usable.items()
            if tally.runs or tally.masked
        }

    def _ask_picker(self) -> Test | None:
        if self.at.picker is None:
            return None
        for n, chance in self._chance_bad().items():
            unsettled = min(chance, 1 - chance) > 1 - self.settings.confidence
            if unsettled and n in self.usable and self._can_run(n) and self.tallies[n].runs:
                return self.run(n, "settling a verdict for git")
        verdicts = self._verdicts()
        ends = self.at.ends
        verdicts |= {ends.good.commit: "good", ends.bad.commit: "bad"}
        pick = self.at.picker(verdicts)
        if pick is None or pick not in self.graph.index or self.graph.index[pick] in self.at.aside:
            return None
        return replace(self.run(self.graph.index[pick], "git's choice"), clean=self.at.distrust)

    def _decide(self) -> Test | Conclusion:
        suspects = self._best_group(self.belief.classes, sum)
        if self._chance(suspects) < min(_CONFIRM_FROM, self.settings.confidence):
            return self._most_informative()
        if step := self._split(suspects):
            return step
        suspects = self._fence(suspects)
        bounds = (*suspects.after, *suspects.before)
        edges = [n for n in suspects.members.tolist() if self._is_hidden(n)]
        for n in (*bounds, *edges[:1], *edges[-1:]):
            tally = self.tested.get(n)
            if tally is None or not tally.evidence.clean or not tally.evidence.observations:
                return replace(self.run(n, "confirming with a clean build"), clean=True)
        self.belief = Belief(self.at.partition, self.at.flat, self._likelihood)
        if (confidence := self._chance(suspects)) < self.settings.confidence:
            return self._most_informative()
        status = Status.FOUND if len(suspects.members) == 1 else Status.RANGE
        conclusion = self._conclusion(status, suspects.members, confidence, bounds)
        return self.settle(
            suspects, Qualifier(self.at, self.tested, self.usable).qualify(conclusion, suspects)
        )

    def _is_hidden(self, node: int) -> bool:
        return node in self.tested and self.tested[node].hidden

    def _can_run(self, node: int) -> bool:
        tally = self.tallies[node]
        return not tally.certain and len(tally.evidence.observations) < _MOST_RUNS

    def _chance(self, suspects: Suspects) -> float:
        return min(float(self.belief.classes[suspects.classes].sum()), 1.0)

    @cached_property
    def _groups(self) -> list[list[int]]:
        """Classes that differ only at hidden or distrusted builds are one group."""
        shown = [self.nodes.index(n) for n in self.visible if n in self.usable]
        groups: dict[bytes, list[int]] = {}
        for label, row in enumerate(np.hstack((self._behind[:, shown], self.bad[:, shown]))):
            groups.setdefault(row.tobytes(), []).append(label)
        return list(groups.values())

    def _best_group(self, scores: Floats, combine: Callable[[Iterable[float]], float]) -> Suspects:
        values = (scores * (self.belief.class_prior > 0)).tolist()
        classes = np.zeros(len(values), dtype=bool)
        classes[max(self._groups, key=lambda group: combine(values[n] for n in group))] = True
        members = np.flatnonzero(classes[self.at.partition.label] & (self.at.flat > 0))
        return Suspects(members, classes)

    def _split(self, suspects: Suspects) -> Test | None:
        """A test that could still tell the suspects apart."""
        if len(suspects.members) == 1:
            return None
        open_ = splitters(self.graph, suspects.members)
        hidden = [n for n in self.usable if open_[n] and self._is_hidden(n)]
        open_[[*hidden, *self.at.aside]] = False
        if open_.any():
            visible = chance_visible(len(self.graph), self.usable)
            walked = len(hidden) >= _WALK and open_.sum() > _REST and visible[open_].max() < 0.2
            if not walked:
                # Information picks the test; should it see none, any splitter will do.
                step = self._most_informative(open_)
                spare = int(np.flatnonzero(open_)[open_.sum() // 2])
                step = step if isinstance(step, Test) else self._build(spare, visible)
                # Around a short hidden stretch, most builds turn out to be one of its edges.
                fresh = self.graph.index[step.commits[0]] not in self.usable
                edge = fresh and bool(hidden) and len(suspects.members) <= _WALK
                return replace(step, clean=step.clean or edge)
        stray = chance_stray(self.usable)
        doubtful = [n for n in hidden if stray[n] > 0.001 and self._can_run(n)]
        return self.run(doubtful[0], "looking behind another failure") if doubtful else None

    def _fence(self, suspects: Suspects) -> Suspects:
        members = suspects.members.tolist()
        shown = [n for n in self.visible if n in self.usable]
        if members == [OLD]:
            return replace(suspects, after=(OLD, self.graph.new))
        if len(members) == 1 and not self._is_hidden(members[0]):
            after = members
        else:
            after = self._lowest([n for n in shown if self.graph.ancestors(n)[members[-1]]])
            after = after or [self.graph.new]
        before = []
        for parent in sorted({p for n in members for p in self.graph.parents(n)} - set(members)):
            if not self._is_hidden(parent):
                before.append(parent)
                continue
            # A hidden parent is cleared by a good commit that contains it.
            masks = {n: self.graph.ancestors(n) for n in shown}
            cover = [n for n, mask in masks.items() if mask[parent] and not mask[members[0]]]
            before += self._lowest(cover)[:1] or [OLD]
        return replace(suspects, before=tuple(dict.fromkeys(before)), after=tuple(after))

    def _lowest(self, nodes: Sequence[int]) -> list[int]:
        return sorted(n for n in nodes if self.graph.ancestors(n)[list(nodes)].sum() == 1)

    def _most_informative(self, among: Mask | None = None) -> Test | Conclusion:
        """The run of a stored build, or the new build, with the most bits for its seconds."""
        stray = chance_stray(self.usable)
        stored = [n for n in self.usable if self._can_run(n)]
        per_run = self.gain(self.bad[:, [self.nodes.index(n) for n in stored]])
        per_run *= np.array([stray.get(n, 1.0) for n in stored]) / self.costs.run
        best_run = float(per_run.max(initial=0.0))
        # A build yields one bit at most, so often the graph need not be walked.
        if best_run * self.costs.build < 1:
            curve = np.max(
                [
                    information(_CHANCES, self.channel(runs))
                    / (self.costs.build + runs * self.costs.run)
                    for runs in (1, 3, 8, 24)
                ],
                axis=0,
            )
            behind = self.belief.chance_behind(self.graph)
            visible = chance_visible(len(self.graph), self.usable)
            per_build = np.interp(1 - behind if self.settings.find_fix else behind, _CHANCES, curve)
            per_build *= visible * (1 + 0.5 * self._chance_bound())
            per_build[list(self.tested)] = 0
            if among is not None:
                per_build *= among
            if per_build.max() > best_run:
                return self._build(int(per_build.argmax()), visible)
        if best_run * self.costs.run > 1e-7:
            return self.run(stored[int(per_run.argmax())], "running a stored build again")
        return self.unfinished("the runs contradict each other, and more of them would not help")

    def _chance_bound(self) -> Floats:
        """Roughly, the chance that a commit must be built anyway, as the culprit or its parent."""
        chances: Floats = self.belief.commits + np.append(self.belief.commits[1:], 0.0)
        return chances

    def _build(self, node: int, visible: Floats) -> Test:
        # What will probably bound the ending is built clean at once, and not twice.
        clean = self.at.distrust or self._chance_bound()[node] > 0.6 or visible[node] < 0.25
        return replace(self.run(node, "narrowing the range"), clean=bool(clean))

    def _conclusion(
        self, status: Status, members: Ints, confidence: float, bounds: Sequence[int] = ()
    ) -> Conclusion:
        return Conclusion(
            status,
            self.at.fault.example,
            candidates=tuple(self.name(n) for n in members.tolist()),
            confidence=confidence,
            notes=self.at.notes,
            bounds=tuple(self.name(n) for n in bounds),
            verdicts=self._verdicts(),
            shows=self.at.fault.shows,
        )
