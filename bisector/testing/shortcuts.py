"""The shortcuts of a real search: priors, clues, workers, and failures that are one fault."""

from collections.abc import Collection, Sequence
from functools import cached_property

from bisector.bisecting.question import GoodEnd, Question
from bisector.history import Clone, Releases
from bisector.model import BuildRuns, Event, Signature
from bisector.search import Conclusion, Costs, Graph, Picker, Search, Test
from bisector.testing.build_scheduler import BuildScheduler
from bisector.testing.git_history import GitHistory
from bisector.testing.observer import Observer
from bisector.testing.printed_output import OutputComparison
from bisector.testing.priors import Priors
from bisector.testing.same_fault import SameFault
from bisector.text import counted


class Shortcuts:
    """`bisecting.tester.Guide` says what each member is for."""

    def __init__(
        self, observer: Observer, question: Question, graph: Graph, history: GitHistory
    ) -> None:
        self._observer = observer
        self._space = space = observer.space
        self._builds = builds = observer.conditions.builds
        self._question = question
        self._graph = graph
        self._history = history
        recipe, span = observer.conditions.recipe, question.span
        self._is_declared = recipe.probe.spec.bad_if is not None or question.classify is not None
        lists = recipe.probe.selection.lists
        self._same_fault = SameFault(builds.history, span.good, span.bad, lists)
        self._outputs = OutputComparison(recipe.probe, span, space.sitting, space.options.repeat)
        self._scheduler = BuildScheduler(observer)
        self._logged_builds = -1
        self._has_a_likely_commit = any(commit in graph.index for commit in question.likely)
        git_picks = space.options.strategy == "git" and isinstance(builds.history, Clone)
        self.picker: Picker | None = history.pick if git_picks and not question.parents else None

    @cached_property
    def _priors(self) -> Priors:
        return Priors(self._observer.conditions, self._question, self._graph)

    def same_faults(self, evidence: Sequence[BuildRuns]) -> Collection[tuple[Signature, Signature]]:
        if not self._is_declared:
            self._same_fault.learn(evidence)
        return self._same_fault.alike

    def begin(self) -> None:
        question, builds, graph = self._question, self._builds, self._graph
        if not question.parents:
            for end in (question.span.older, question.span.newer):
                builds.targets.require_buildable(end)
            has_releases = isinstance(builds.history, Releases) and not builds.axis.combinations
            unit, size = "release" if has_releases else "commit", len(graph) - graph.first
            self._space.progress(Event("note", f"{counted(size, unit)} to search", size, unit=unit))
        if question.good_end is GoodEnd.TRUSTED:
            self._space.retry_failed_good_end(builds, question.span.good, graph.index)

    def next(self, search: Search, evidence: list[BuildRuns], costs: Costs) -> Test | Conclusion:
        probed = sum(bool(build.observations) for build in evidence)
        if probed != self._logged_builds and not self._question.parents:
            self._history.log_so_far(search.stop(evidence, costs, "it is not finished").verdicts)
            self._logged_builds = probed
        if not self._has_a_likely_commit and (weights := self._priors.weights(evidence)):
            search.weigh(weights)
        step = self._outputs.next(evidence) or search.next(evidence, costs)
        if isinstance(step, Conclusion):
            self._scheduler.stop()
        elif not self._has_a_likely_commit:
            self._priors.announce(step.commits[0])
        return step

    def instead_of(
        self, test: Test, search: Search, evidence: list[BuildRuns], costs: Costs
    ) -> Test | None:
        if not self._space.options.parallel:
            return test
        return self._scheduler.instead_of(test, search, evidence, costs)

    def finish(self, conclusion: Conclusion) -> list[str]:
        self._scheduler.stop()
        faults = self._same_fault.notes(conclusion.shows)
        return [*faults, *self._priors.notes(conclusion.candidates)]
