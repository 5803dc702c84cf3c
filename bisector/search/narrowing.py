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
from bisector.text import short

_CONFIRM_FROM = 0.97
"""Clean builds start at this chance, so that the last runs are spent on them."""
_FOCUS_FROM = 0.8
"""From this chance on, a test is worth only what it says about the likeliest commit."""
_MOST_RUNS = 600
"""Past this many runs of one build, the runs contradict the model and more would not help."""
_LEAST_BITS = 1e-7
"""A run that yields less information than this cannot change the answer."""

# Building every commit of a long hidden stretch would cost more than the rest of the search. So
# the search gives up after this many hidden builds, unless only a few commits are left, or one of
# them has a fair chance of giving a verdict.
_MOST_HIDDEN_BUILDS = 16
_FEW_LEFT = 8
_FAIR_CHANCE_VISIBLE = 0.2
_LEAST_CHANCE_STRAY = 0.001
"""A hidden build is run again until bad luck is this unlikely, since a verdict would be lost."""

# A commit that will probably bound the answer is built clean at once, which saves building it
# twice. That is so for a likely culprit or its parent, and for a commit that is probably hidden.
_CLEAN_IF_BOUND_ABOVE = 0.6
_CLEAN_IF_VISIBLE_BELOW = 0.25
_BOUND_BONUS = 0.5
"""A commit that has to be built in the end anyway is worth this much more as a test now."""

# The worth of a new build is tabulated at these chances of its being bad, for the best of these
# numbers of runs. They span a fault that always shows to one that seldom does.
_CHANCES = np.linspace(0, 1, 65)
_RUNS_PER_BUILD = (1, 3, 8, 24)


class Narrowing(ABC):
    """One decision of the search. A subclass supplies the likelihood, and says how to run a build.

    A *class* is a set of commits that the tests so far cannot tell apart as the culprit.
    """

    def __init__(self, state: SearchState) -> None:
        self.state = state
        self.graph = state.graph
        self.settings = state.ends.settings
        self.costs = state.ends.costs
        self.tallies = state.tallies
        self.usable = {
            n: tally
            for n, tally in self.tallies.items()
            if tally.evidence.clean or not state.distrust
        }
        """The builds that are believed. Any other is a hint, and is built again if it matters."""
        self.tested = state.aside | self.usable
        self.visible = [n for n, tally in self.tallies.items() if tally.runs]
        """The commits with runs that say something about the fault."""
        state.partition.refine(self.tallies)
        self.nodes = list(self.tallies)
        self._behind = state.partition.behind(self.nodes)
        self.bad = ~self._behind if self.settings.find_fix else self._behind.copy()
        """A table of classes by `nodes`, true where that culprit makes the build bad."""
        # The older end's class stands for no culprit at all: every build has the fault.
        self.bad[state.partition.label[OLD]] = True
        self._likelihood = self.weigh(self.bad[:, self._columns(self.visible)])
        self.belief = Belief(state.partition, state.weights, self._likelihood)

    @abstractmethod
    def weigh(self, bad: Mask) -> Floats:
        """Give each class's likelihood, given which of the visible builds it would make bad."""

    @abstractmethod
    def channel(self, runs: int) -> Floats:
        """Give the chance of each outcome of so many runs: one row if good, and one if bad."""

    @abstractmethod
    def gain(self, bad: Mask, favourite: Mask | None = None) -> Floats:
        """Give the bits in one more run of each build, given which classes would make it bad.

        With `favourite`, count only the bits that would confirm those classes.
        """

    @abstractmethod
    def run(self, node: int, why: str) -> Test:
        """Choose the runs that make up one test of a build."""

    @abstractmethod
    def settle(self, suspects: Suspects, conclusion: Conclusion) -> Test | Conclusion:
        """Make the last checks, which do not depend on the model."""

    def step(self) -> Test | Conclusion:
        """Choose the next test, or conclude."""
        step = self._ask_picker() or self._decide()
        if isinstance(step, Test):
            return replace(step, remaining=len(self._best_group(self._likelihood, max).members))
        return step

    def unfinished(self, reason: str) -> Conclusion:
        """Conclude with the best range so far."""
        flat = Belief(self.state.partition, self.state.flat, self._likelihood)
        members = flat.plausible(self.settings.confidence)
        members[: self.graph.first] = False
        confidence = float(flat.commits[members].sum())
        return replace(
            self._conclusion(Status.INCONCLUSIVE, np.flatnonzero(members), confidence),
            reason=reason,
        )

    def name(self, node: int) -> str:
        return self.graph.names[node]

    def _columns(self, nodes: Sequence[int]) -> list[int]:
        """Give these commits' columns in the table `bad`."""
        return [self.nodes.index(n) for n in nodes]

    def _chance_bad(self) -> dict[int, float]:
        chances = np.clip(self.belief.classes @ self.bad, 0, 1)
        return dict(zip(self.nodes, chances.tolist(), strict=True))

    def _verdicts(self) -> dict[str, Verdict]:
        chances = self._chance_bad()
        verdicts: dict[str, Verdict] = {}
        for n, tally in self.usable.items():
            if tally.hidden:
                verdicts[self.name(n)] = "skip"
            elif tally.runs:
                verdicts[self.name(n)] = "bad" if chances[n] > 0.5 else "good"
        return verdicts

    def _ask_picker(self) -> Test | None:
        """Let git choose, if it is to. It cannot take a verdict back, so each is settled first."""
        if self.state.picker is None:
            return None
        chance_bad = self._chance_bad()
        chances = [chance_bad[n] for n in self.visible if n in self.usable]
        if any(min(chance, 1 - chance) > 1 - self.settings.confidence for chance in chances):
            no_new_build = np.zeros(len(self.graph), dtype=bool)
            if isinstance(step := self._most_informative(no_new_build), Test):
                return replace(step, why="settling a verdict for git")
        verdicts = self._verdicts()
        ends = self.state.ends
        verdicts |= {ends.good.commit: "good", ends.bad.commit: "bad"}
        pick = self.state.picker(verdicts)
        if (
            pick is None
            or pick not in self.graph.index
            or self.graph.index[pick] in self.state.aside
        ):
            return None
        return replace(self.run(self.graph.index[pick], "git's choice"), clean=self.state.distrust)

    def _decide(self) -> Test | Conclusion:
        """Narrow the range, then confirm its bounds with clean builds, and then conclude."""
        suspects = self._best_group(self.belief.classes, sum)
        if self._chance(suspects) < min(_CONFIRM_FROM, self.settings.confidence):
            return self._test_the_favourite(suspects) or self._most_informative()
        if step := self._split(suspects):
            return step
        suspects = self._with_bounds(suspects)
        bounds = (*suspects.after, *suspects.before)
        hidden = [n for n in suspects.members.tolist() if self._is_hidden(n)]
        hidden_edges = (hidden[0], hidden[-1]) if hidden else ()
        for n in (*bounds, *hidden_edges):
            tally = self.tested.get(n)
            if tally is None or not tally.evidence.clean or not tally.evidence.observations:
                return replace(self.run(n, "confirming with a clean build"), clean=True)
        # The weights only steer: the answer has to hold with every commit equally likely.
        self.belief = Belief(self.state.partition, self.state.flat, self._likelihood)
        if (confidence := self._chance(suspects)) < self.settings.confidence:
            # One commit and its parents are built by now, and their runs can settle it.
            worth_building = np.full(len(self.graph), len(suspects.members) > 1)
            return self._test_the_favourite(suspects) or self._most_informative(worth_building)
        status = Status.FOUND if len(suspects.members) == 1 else Status.RANGE
        conclusion = self._conclusion(status, suspects.members, confidence, bounds)
        qualifier = Qualifier(self.state, self.tested, self.usable)
        return self.settle(suspects, qualifier.qualify(conclusion, suspects))

    def _test_the_favourite(self, suspects: Suspects) -> Test | None:
        """With a dear probe, run the stored build that best tests the likeliest commit."""
        if not self.costs.runs_are_dear or len(suspects.members) > 1:
            return None
        stored = [n for n in self.visible if n in self.usable and self._can_run(n)]
        if self._chance(suspects) < _FOCUS_FROM or not stored:
            return None
        gain = self.gain(self.bad[:, self._columns(stored)], suspects.classes)
        if gain.max() <= _LEAST_BITS:
            return None
        return self.run(stored[int(gain.argmax())], "checking the likeliest commit")

    def _is_hidden(self, node: int) -> bool:
        return node in self.tested and self.tested[node].hidden

    def _can_run(self, node: int) -> bool:
        tally = self.tallies[node]
        return tally.is_worth_running and len(tally.evidence.observations) < _MOST_RUNS

    def _chance(self, suspects: Suspects) -> float:
        return min(float(self.belief.classes[suspects.classes].sum()), 1.0)

    @cached_property
    def _groups(self) -> list[list[int]]:
        """The classes in groups, each of which differs only at hidden or distrusted builds."""
        shown = self._columns([n for n in self.visible if n in self.usable])
        groups: dict[bytes, list[int]] = {}
        for label, row in enumerate(np.hstack((self._behind[:, shown], self.bad[:, shown]))):
            groups.setdefault(row.tobytes(), []).append(label)
        return list(groups.values())

    def _best_group(self, scores: Floats, combine: Callable[[Iterable[float]], float]) -> Suspects:
        """Find the group whose classes score best, among those that the prior allows."""
        values = np.where(self.belief.class_prior > 0, scores, 0.0).tolist()
        best = max(self._groups, key=lambda group: combine(values[n] for n in group))
        classes = np.zeros(len(values), dtype=bool)
        classes[best] = True
        members = np.flatnonzero(classes[self.state.partition.label] & (self.state.flat > 0))
        return Suspects(members, classes)

    def _split(self, suspects: Suspects) -> Test | None:
        """Find a test that could still tell the suspects apart."""
        if len(suspects.members) == 1:
            return None
        choices = splitters(self.graph, suspects.members)
        hidden = [n for n in self.usable if choices[n] and self._is_hidden(n)]
        choices[[*hidden, *self.state.aside]] = False
        if choices.any() and (test := self._test_among(choices, suspects, len(hidden))):
            return test
        stray = chance_stray(self.usable)
        for n in hidden:
            if stray[n] > _LEAST_CHANCE_STRAY and self._can_run(n):
                return self.run(n, "looking behind another failure")
        return None

    def _test_among(self, choices: Mask, suspects: Suspects, hidden_builds: int) -> Test | None:
        """Choose a test that splits the suspects, unless they are in a long hidden stretch."""
        visible = chance_visible(len(self.graph), self.usable)
        if (
            hidden_builds >= _MOST_HIDDEN_BUILDS
            and choices.sum() > _FEW_LEFT
            and visible[choices].max() < _FAIR_CHANCE_VISIBLE
        ):
            return None
        step = self._most_informative(choices)
        if not isinstance(step, Test):  # The model expects nothing of any, so take the middle one.
            step = self._build(int(np.flatnonzero(choices)[choices.sum() // 2]), visible)
        # Around a short hidden stretch, most builds turn out to be one of its edges.
        is_new = self.graph.index[step.commits[0]] not in self.usable
        if is_new and hidden_builds and len(suspects.members) <= _MOST_HIDDEN_BUILDS:
            return replace(step, clean=True)
        return step

    def _with_bounds(self, suspects: Suspects) -> Suspects:
        """Add the commits just before and just after the suspects, on which the answer rests."""
        members = suspects.members.tolist()
        if members == [OLD]:
            return replace(suspects, after=(OLD, self.graph.new))
        ancestors = self.graph.ancestors
        shown = [n for n in self.visible if n in self.usable]
        if len(members) == 1 and not self._is_hidden(members[0]):
            after = members
        else:
            containing = [n for n in shown if ancestors(n)[members[-1]]]
            after = self._oldest(containing) or [self.graph.new]
        before = []
        for parent in sorted({p for n in members for p in self.graph.parents(n)} - set(members)):
            if not self._is_hidden(parent):
                before.append(parent)
                continue
            # A hidden parent is cleared by a good commit that contains it.
            clearing = [n for n in shown if ancestors(n)[parent] and not ancestors(n)[members[0]]]
            before.append(min(self._oldest(clearing), default=OLD))
        return replace(suspects, before=tuple(dict.fromkeys(before)), after=tuple(after))

    def _oldest(self, nodes: Sequence[int]) -> list[int]:
        """Keep the commits that contain none of the others."""
        return sorted(n for n in nodes if self.graph.ancestors(n)[list(nodes)].sum() == 1)

    def _most_informative(self, among: Mask | None = None) -> Test | Conclusion:
        """Choose the run of a stored build, or the new build, with the most bits per second."""
        stray = chance_stray(self.usable)
        stored = [n for n in self.usable if self._can_run(n)]
        per_run = self.gain(self.bad[:, self._columns(stored)])
        per_run *= np.array([stray.get(n, 1.0) for n in stored]) / self.costs.run
        best_run = float(per_run.max(initial=0.0))
        # A build yields one bit at most, so often the graph need not be walked.
        if best_run * self.costs.build < 1:
            visible = chance_visible(len(self.graph), self.usable)
            per_build = self._worth_of_builds(visible)
            if among is not None:
                per_build[~among] = 0
            if per_build.max() > best_run:
                return self._build(int(per_build.argmax()), visible)
        if best_run * self.costs.run > _LEAST_BITS:
            return self.run(stored[int(per_run.argmax())], "running a stored build again")
        for tally in self.usable.values():
            if tally.runs and tally.gives_no_more:
                why = f"{short(tally.evidence.commit)} gave a verdict before, and gives none now"
                return replace(self.unfinished(why), runs_are_outdated=True)
        return self.unfinished("the runs contradict each other, and more of them would not help")

    def _worth_of_builds(self, visible: Floats) -> Floats:
        """Give the bits per second that building and running each commit would yield."""
        curves = [
            information(_CHANCES, self.channel(runs)) / (self.costs.build + runs * self.costs.run)
            for runs in _RUNS_PER_BUILD
        ]
        behind = self.belief.chance_behind(self.graph)
        chance_bad = 1 - behind if self.settings.find_fix else behind
        worth: Floats = np.interp(chance_bad, _CHANCES, np.max(curves, axis=0))
        worth *= visible * (1 + _BOUND_BONUS * self._chance_bound())
        worth[list(self.tested)] = 0
        return worth

    def _chance_bound(self) -> Floats:
        """Estimate each commit's chance of being the culprit, or the commit just before it."""
        chances: Floats = self.belief.commits + np.append(self.belief.commits[1:], 0.0)
        return chances

    def _build(self, node: int, visible: Floats) -> Test:
        clean = (
            self.state.distrust
            or self.costs.runs_are_dear
            or self._chance_bound()[node] > _CLEAN_IF_BOUND_ABOVE
            or visible[node] < _CLEAN_IF_VISIBLE_BELOW
        )
        return replace(self.run(node, "narrowing the range"), clean=bool(clean))

    def _conclusion(
        self, status: Status, members: Ints, confidence: float, bounds: Sequence[int] = ()
    ) -> Conclusion:
        return Conclusion(
            status,
            self.state.fault.example,
            candidates=tuple(self.name(n) for n in members.tolist()),
            confidence=confidence,
            notes=self.state.notes,
            bounds=tuple(self.name(n) for n in bounds),
            verdicts=self._verdicts(),
            shows=self.state.fault.shows,
        )
