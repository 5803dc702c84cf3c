"""From all that has been observed to the next test, or to a conclusion."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import assert_never

import numpy as np

from bisector.model import BuildRuns, Kind, Signature, Status, best_builds
from bisector.search.belief import Belief
from bisector.search.decisions import Conclusion, Costs, Picker, Settings, Test
from bisector.search.ends import WHY, Ends
from bisector.search.failure import FailureSearch
from bisector.search.forecast import Forecast
from bisector.search.graph import OLD, Floats, Graph, Partition
from bisector.search.hidden import chance_visible
from bisector.search.matching import NO_VERDICT
from bisector.search.narrowing import Narrowing
from bisector.search.state import SearchState
from bisector.search.tally import PASS, Counts, Fault, Tally, distinct

_NO_CULPRIT = 0.01
"""The prior chance that the ends differ only by luck. In a short range it is half a commit's."""
_MERGE_BASE = 0.02
"""The prior chance that the change is older than the range, when the ends have diverged."""
_MOST_RUNS = 2000
"""No check needs this many runs of one build. The limit ensures that every search ends."""

# An incremental build that only passed, where its clean twin fails, is taken to be stale if luck
# is less likely than this. The fault's rate has to be known from several builds for that.
_LUCK_OF_AN_INCREMENTAL_BUILD = 0.1
_LEAST_FAILING_BUILDS = 3
_LUCK_OF_A_CLEAN_BUILD = 0.001
"""The limit the other way round. It is stricter, since the clean build can be run again."""

_STALE_NOTE = (
    "An incremental build disagreed with a clean build of the same commit, so the search went "
    "on with clean builds. The build system misses a dependency."
)


class Search:
    """The search for the culprit in one graph of commits.

    It decides afresh from the evidence at every step, so it can resume and can change its mind.
    Between calls it keeps only what it could work out again.
    """

    def __init__(self, graph: Graph, settings: Settings, picker: Picker | None = None) -> None:
        self.graph = graph
        self.settings = settings
        self._picker = picker
        self._partition = Partition(graph, ())
        self._counts = Counts()
        self._flat = self._prior({})
        self._weights = self._flat
        self._alike: Collection[tuple[Signature, Signature]] = ()

    def count_as_one(self, alike: Collection[tuple[Signature, Signature]]) -> None:
        """Name pairs of a failure of the bad end and another that is the same fault."""
        self._alike = alike

    def weigh(self, weights: Mapping[str, float]) -> None:
        """Say how likely commits are beforehand, against 1 for the rest. This only steers."""
        self._weights = self._prior(weights)

    def next(self, evidence: Sequence[BuildRuns], costs: Costs) -> Test | Conclusion:
        """Choose the next test, or conclude.

        `evidence` has at most one clean and one incremental build of each of the graph's commits.
        """
        decision = self._assess(evidence, costs)
        step = decision.step() if isinstance(decision, Narrowing) else decision
        if isinstance(step, Test):
            if self._is_futile(step, evidence):
                return self.stop(evidence, costs, f"more runs of {step.commits[0]} would not help")
            return step
        match step.status:
            case Status.NO_GOOD:
                return replace(step, look_further=self.settings.guess)
            case Status.FOUND | Status.RANGE | Status.NOT_REPRODUCED | Status.INCONCLUSIVE:
                return step
            case _:
                assert_never(step.status)

    def stop(self, evidence: Sequence[BuildRuns], costs: Costs, reason: str) -> Conclusion:
        """Say what is known without another test. That is always inconclusive."""
        decision = self._assess(evidence, costs, stopping=True)
        if isinstance(decision, Conclusion) and not decision.look_further:
            reason = f"{reason}. So far, {decision.reason}"
            return replace(decision, status=Status.INCONCLUSIVE, reason=reason)
        if isinstance(decision, Narrowing):
            return decision.unfinished(reason)
        if self.settings.guess:  # the culprit may well be older than the guess
            return Conclusion(Status.INCONCLUSIVE, reason=reason)
        everything = tuple(self.graph.names[self.graph.first :])
        return Conclusion(Status.INCONCLUSIVE, candidates=everything, reason=reason)

    def forecast(self, evidence: Sequence[BuildRuns], costs: Costs) -> Forecast:
        """Sum up the present belief, for choosing several builds at once."""
        graph = self.graph
        decision = self._assess(evidence, costs, stopping=True)
        if isinstance(decision, Narrowing):
            belief = decision.belief
            distrust = decision.state.distrust
            visible = chance_visible(len(graph), decision.usable)
        else:
            # Until the ends are known, assume that there is a culprit and go by the prior.
            belief = Belief(Partition(graph, ()), self._weights, np.array([0.0, 1.0]))
            distrust = False
            visible = np.ones(len(graph))
        return Forecast(
            graph,
            chances=belief.commits,
            behind=belief.chance_behind(graph),
            visible=visible,
            built={n: build.clean for n, build in self._best_builds(evidence).items()},
            ends_known=isinstance(decision, Narrowing),
            distrust=distrust,
            ahead=self._picker is None and not self.settings.guess,
        )

    def _best_builds(self, evidence: Sequence[BuildRuns]) -> dict[int, BuildRuns]:
        """Give each commit's best build, by the commit's number in the graph."""
        return {self.graph.index[name]: build for name, build in best_builds(evidence).items()}

    def _is_futile(self, test: Test, evidence: Sequence[BuildRuns]) -> bool:
        """Say whether the test asks for a build that cannot run, or has been run far too often."""
        build = self._best_builds(evidence).get(self.graph.index[test.commits[0]])
        if build is None or (test.clean and not build.clean):
            return False
        return not build.built or len(build.observations) > max(_MOST_RUNS, self.settings.repeat)

    def _prior(self, weights: Mapping[str, float]) -> Floats:
        graph = self.graph
        prior = np.ones(len(graph))
        prior[[graph.index[name] for name in weights]] = list(weights.values())
        prior[graph.first :] /= prior[graph.first :].sum()
        prior[: graph.first] = _MERGE_BASE / max(graph.first - 1, 1)
        prior[OLD] = max(_NO_CULPRIT, 0.5 / (len(graph) - graph.first))
        return prior

    def _assess(
        self, evidence: Sequence[BuildRuns], costs: Costs, *, stopping: bool = False
    ) -> Narrowing | Test | Conclusion:
        """Check the ends. Give the test or the conclusion that they call for, or else narrow."""
        graph, settings = self.graph, self.settings
        best = self._best_builds(evidence)
        good, bad = (graph.new, OLD) if settings.find_fix else (OLD, graph.new)
        # The good end goes first: its time sets the timeout that a hang at the bad end needs.
        # But a guessed good end is not worth a build until the bad end has been seen.
        order = (bad, good) if settings.guess else (good, bad)
        for end in order:
            if end not in best or not best[end].observations:
                # The symptom is learnt at the bad end, so a new build of that must not be stale.
                return Test((graph.names[end],), WHY, clean=end == bad and end not in best)
        if not stopping:
            for build in best.values():
                runs = len(build.observations)
                if build.built and 0 < runs < settings.repeat:
                    return Test((build.commit,) * (settings.repeat - runs), "repeating as asked")
        ends = Ends(best[good], best[bad], self._counts, settings, costs)
        decision = self._narrow(ends, best, evidence, use_metric=settings.better is not None)
        metric_is_level = isinstance(decision, Conclusion) and decision.change is not None
        if metric_is_level and any(not run.symptom.passed for run in ends.bad.observations):
            # The metric has not moved, so the bad end's occasional failure is all there is.
            return self._narrow(ends, best, evidence, use_metric=False)
        return decision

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
        fault = self._with_same_faults(fault, evidence)
        if fault.accepted and any(PASS in self._counts.of(build) for build in best.values()):
            fault = replace(fault, accepted=frozenset())
        tallies = {n: self._counts.tally(build, fault) for n, build in sorted(best.items())}
        # Twins are an incremental and a clean build of one commit that installed different files.
        pairs = [(build, best[self.graph.index[build.commit]]) for build in evidence]
        twins = [(build, clean) for build, clean in pairs if build.key != clean.key]
        if fault.example.kind is Kind.SLOW:
            from bisector.search import slowdown  # SciPy is slow to import

            distrust = slowdown.caught_stale(twins, evidence, self.settings)
            if distrust and (step := ends.surprise()):
                return step
            tallies = {n: t for n, t in tallies.items() if t.evidence.clean or not distrust}
            return slowdown.slowdown(self._state(ends, fault, tallies, distrust=distrust))
        caught = self._caught_stale([incremental for incremental, _ in twins], fault, tallies)
        if isinstance(caught, Test):
            return caught
        # The symptom itself may have been learnt from a stale build.
        if caught and (step := ends.surprise()):
            return step
        return FailureSearch(self._state(ends, fault, tallies, distrust=caught))

    def _with_same_faults(self, fault: Fault, evidence: Sequence[BuildRuns]) -> Fault:
        """Add the other failures that count as this one."""
        if fault.pattern is None or fault.example.kind in NO_VERDICT:
            return fault
        same = {other for known, other in self._alike if fault.matches(known)}
        if self.settings.any_failure:
            seen = {signature for build in evidence for signature in self._counts.of(build)}
            same |= {signature for signature in seen if signature.kind not in NO_VERDICT}
        return replace(fault, pattern=replace(fault.pattern, same_fault=frozenset(same)))

    def _state(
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
        """Say whether an incremental build behaved unlike its clean twin.

        If it is too early to say, return the test that will tell.
        """
        failing = distinct(tally for tally in tallies.values() if tally.failures)
        # The chance that a bad build passes a run. The extra half run keeps it above zero.
        miss = 1 - sum(t.failures for t in failing) / (sum(t.runs for t in failing) + 0.5)
        for build in replaced:
            incremental = self._counts.tally(build, fault)
            clean = tallies[self.graph.index[build.commit]]
            if build.built and not clean.evidence.built:
                return True
            if _hidden_alone(incremental, clean) or _hidden_alone(clean, incremental):
                return True
            if (
                clean.failures
                and not incremental.failures
                and miss**incremental.passes < _LUCK_OF_AN_INCREMENTAL_BUILD
                and len(failing) >= _LEAST_FAILING_BUILDS
            ):
                return True
            if incremental.failures and clean.passes and not clean.failures:
                own_miss = max(miss, 1 - incremental.rate)
                if own_miss**clean.passes < _LUCK_OF_A_CLEAN_BUILD or clean.certain:
                    return True
                return Test((build.commit,), "comparing a clean build with an incremental one")
        return False


def _hidden_alone(tally: Tally, twin: Tally) -> bool:
    """Say whether another failure hid a build repeatedly, and never hid its twin."""
    return tally.hidden and tally.masked > 1 and twin.runs > 0 and not twin.masked
