"""From all that has been observed to the next test, or to a conclusion."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bisector.model import BuildRuns, Kind, Status
from bisector.search.belief import Belief
from bisector.search.decisions import Conclusion, Costs, Picker, Settings, Test
from bisector.search.ends import WHY, Ends
from bisector.search.failure import FailureSearch
from bisector.search.forecast import Forecast
from bisector.search.graph import OLD, Floats, Graph, Partition
from bisector.search.hidden import chance_visible
from bisector.search.narrowing import Narrowing
from bisector.search.state import SearchState
from bisector.search.tally import PASS, Counts, Fault, Tally, distinct

_NO_CULPRIT = 0.01
"""The prior chance that the ends differ only by luck."""
_MERGE_BASE = 0.02
"""The prior chance that the change is older than the range, when the ends have diverged."""
_FUTILE = 2000
_STALE_NOTE = (
    "An incremental build disagreed with a clean build of the same commit, so the search went "
    "on with clean builds. The build system misses a dependency."
)


class Search:
    """Decides afresh from the evidence at every step, so it can resume and can change its mind.

    Between calls it keeps only what it could work out again.
    """

    def __init__(self, graph: Graph, settings: Settings, picker: Picker | None = None) -> None:
        self.graph, self.settings, self._picker = graph, settings, picker
        self._partition, self._counts = Partition(graph, ()), Counts()
        self._flat = self._weights = self._prior({})

    def weigh(self, weights: Mapping[str, float]) -> None:
        """Say how likely commits are beforehand, against 1 for the rest. This only steers."""
        self._weights = self._prior(weights)

    def next(self, evidence: Sequence[BuildRuns], costs: Costs) -> Test | Conclusion:
        """`evidence` is of the graph's commits: at most one clean and one other build of each."""
        state = self._assess(evidence, costs)
        step = state.step() if isinstance(state, Narrowing) else state
        if isinstance(step, Test) and self._is_futile(step, evidence):
            return self.stop(evidence, costs, f"more runs of {step.commits[0]} would not help")
        if isinstance(step, Conclusion) and step.status is Status.NO_GOOD:
            return replace(step, look_further=self.settings.guess)
        return step

    def stop(self, evidence: Sequence[BuildRuns], costs: Costs, reason: str) -> Conclusion:
        """The best that can be said without another test."""
        state = self._assess(evidence, costs, stopping=True)
        if isinstance(state, Conclusion) and not state.look_further:
            return state
        if isinstance(state, Narrowing):
            return state.unfinished(reason)
        if self.settings.guess:  # the culprit may well be older than the guess
            return Conclusion(Status.INCONCLUSIVE, reason=reason)
        everything = tuple(self.graph.names[self.graph.first :])
        return Conclusion(Status.INCONCLUSIVE, candidates=everything, reason=reason)

    def forecast(self, evidence: Sequence[BuildRuns], costs: Costs) -> Forecast:
        """For choosing several builds at once."""
        graph, state = self.graph, self._assess(evidence, costs, stopping=True)
        built = {graph.index[b.commit]: b.clean for b in sorted(evidence, key=lambda b: b.clean)}
        ahead = self._picker is None and not self.settings.guess
        if isinstance(state, Narrowing):
            belief, distrust = state.belief, state.at.distrust
            visible = chance_visible(len(graph), state.usable)
        else:
            belief = Belief(Partition(graph, ()), self._weights, np.array([0.0, 1.0]))
            distrust, visible = False, np.ones(len(graph))
        known, behind = isinstance(state, Narrowing), belief.chance_behind(graph)
        return Forecast(graph, belief.commits, behind, visible, built, known, distrust, ahead)

    def _is_futile(self, test: Test, evidence: Sequence[BuildRuns]) -> bool:
        """Whatever the runs say, the search must end."""
        builds = [b for b in evidence if b.commit == test.commits[0] and b.clean >= test.clean]
        build = max(builds, key=lambda b: b.clean, default=None)
        most = max(_FUTILE, self.settings.repeat)
        return build is not None and (not build.built or len(build.observations) > most)

    def _prior(self, weights: Mapping[str, float]) -> Floats:
        graph = self.graph
        prior = np.ones(len(graph))
        prior[[graph.index[name] for name in weights]] = list(weights.values())
        prior[graph.first :] /= prior[graph.first :].sum()
        prior[: graph.first] = _MERGE_BASE / max(graph.first - 1, 1)
        prior[OLD] = _NO_CULPRIT
        return prior

    def _assess(
        self, evidence: Sequence[BuildRuns], costs: Costs, *, stopping: bool = False
    ) -> Narrowing | Test | Conclusion:
        graph, settings = self.graph, self.settings
        best = {graph.index[b.commit]: b for b in sorted(evidence, key=lambda build: build.clean)}
        # The good end goes first: its time sets the timeout that a hang at the bad end needs.
        good, bad = (graph.new, OLD) if settings.find_fix else (OLD, graph.new)
        # A guess is not worth a build until the bad end has been seen.
        for end in (bad, good) if settings.guess else (good, bad):
            if end not in best or not best[end].observations:
                return Test((graph.names[end],), WHY)
        for build in () if stopping else best.values():
            if build.built and 0 < (runs := len(build.observations)) < settings.repeat:
                return Test((build.commit,) * (settings.repeat - runs), "repeating as asked")
        ends = Ends(best[good], best[bad], self._counts, settings, costs)
        state = self._narrow(ends, best, evidence, use_metric=settings.better is not None)
        level = isinstance(state, Conclusion) and state.change is not None
        if level and any(not run.symptom.passed for run in ends.bad.observations):
            # The metric has not moved, so the bad end's occasional failure is all there is.
            return self._narrow(ends, best, evidence, use_metric=False)
        return state

    def _narrow(
        self,
        ends: Ends,
        best: dict[int, BuildRuns],
        evidence: Sequence[BuildRuns],
        *,
        use_metric: bool,
    ) -> Narrowing | Test | Conclusion:
        fault = ends.learn(use_metric=use_metric)
        if not isinstance(fault, Fault):
            return fault
        if fault.accepted and any(PASS in self._counts.of(build) for build in best.values()):
            fault = replace(fault, accepted=frozenset())
        tallies = {n: self._counts.tally(build, fault) for n, build in sorted(best.items())}
        twins = [(build, best[self.graph.index[build.commit]]) for build in evidence]
        twins = [(quick, clean) for quick, clean in twins if quick.key != clean.key]
        if fault.example.kind is Kind.SLOW:
            from bisector.search import slowdown  # SciPy is slow to import

            distrust = slowdown.caught_stale(twins, evidence, self.settings)
            if distrust and (step := ends.surprise()):
                return step
            tallies = {n: t for n, t in tallies.items() if t.evidence.clean or not distrust}
            return slowdown.slowdown(self._situation(ends, fault, tallies, distrust=distrust))
        caught = self._caught_stale([quick for quick, _ in twins], fault, tallies)
        if isinstance(caught, Test):
            return caught
        # The symptom itself may have been learnt from a stale build.
        if caught and (step := ends.surprise()):
            return step
        return FailureSearch(self._situation(ends, fault, tallies, distrust=caught))

    def _situation(
        self, ends: Ends, fault: Fault, tallies: dict[int, Tally], *, distrust: bool
    ) -> SearchState:
        return SearchState(
            self.graph,
            self._partition,
            ends,
            fault,
            tallies,
            self._weights,
            self._flat,
            distrust,
            self._picker,
            (_STALE_NOTE,) if distrust else (),
        )

    def _caught_stale(
        self, replaced: list[BuildRuns], fault: Fault, tallies: dict[int, Tally]
    ) -> bool | Test:
        """Whether an incremental build behaved unlike its clean twin, or the run that tells."""
        failing = distinct(tally for tally in tallies.values() if tally.failures)
        miss = 1 - sum(t.failures for t in failing) / (sum(t.runs for t in failing) + 0.5)
        for build in replaced:
            quick = self._counts.tally(build, fault)
            clean = tallies[self.graph.index[build.commit]]
            if build.built and not clean.evidence.built:
                return True
            for one, other in ((quick, clean), (clean, quick)):
                if one.hidden and one.masked > 1 and other.runs and not other.masked:
                    return True
            if (
                clean.failures
                and not quick.failures
                and miss**quick.passes < 0.1
                and len(failing) > 2
            ):
                return True
            if quick.failures and clean.passes and not clean.failures:
                if miss**clean.passes < 0.01 or clean.certain:
                    return True
                return Test((build.commit,), "comparing a clean build with an incremental one")
        return False
