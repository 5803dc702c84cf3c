"""The tester that builds with the recipe, probes the real driver, and keeps a journal."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property

from bisector.bisecting.question import GoodEnd, Question
from bisector.building.builds import Builds
from bisector.model import BuildRuns, Event, Observation, Status
from bisector.search import Conclusion, Costs, Graph, Settings
from bisector.testing.build_settings import BuildSetUp
from bisector.testing.conditions import Conditions
from bisector.testing.git_history import GitHistory
from bisector.testing.lent_patches import LentPatches
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import graph_between
from bisector.testing.shortcuts import Shortcuts
from bisector.workspace.workspace import Workspace

_SANITY_RUNS = 3
"""A driver works if the sanity probe passes once in so many runs."""

Application = Callable[[Builds, str, str], tuple[bool, str]]
"""Says whether an application differs between a good and a bad commit, and what it does there."""


@dataclass(frozen=True)
class RealTester:
    """`bisecting.tester.Tester` says what each member is for."""

    conditions: Conditions
    question: Question
    application: Application | None = None

    @property
    def space(self) -> Workspace:
        return self.conditions.runner.space

    @property
    def builds(self) -> Builds:
        return self.conditions.builds

    @property
    def sitting(self) -> str:
        return self.space.sitting

    @property
    def out_of_time(self) -> bool:
        return self.space.clock.out_of_time

    @cached_property
    def graph(self) -> Graph:
        span, parents = self.question.span, self.question.parents
        if parents:
            return Graph(span.older, [[span.newer, *parents]])
        return graph_between(self.builds.history, span)

    @cached_property
    def settings(self) -> Settings:
        options, question = self.space.options, self.question
        probe = self.conditions.recipe.probe.spec
        return Settings(
            find_fix=question.span.find_fix,
            confidence=options.confidence,
            repeat=options.repeat,
            better=probe.metric.better if probe.metric and not question.classify else None,
            declared=probe.bad_if is not None or question.classify is not None,
            guess=question.good_end is GoodEnd.GUESSED,
            any_failure=options.any_failure,
        )

    @cached_property
    def observer(self) -> Observer:
        span = self.question.span
        trusted = self.question.good_end is GoodEnd.TRUSTED
        return Observer(
            self.space,
            self.conditions,
            good=span.good if trusted else None,
            ends=(span.older, span.newer) if trusted else (span.newer,),
            among=self.graph.index,
        )

    @cached_property
    def history(self) -> GitHistory:
        return GitHistory(self.builds, self.question.span, self.graph, self.space.work)

    @cached_property
    def set_up(self) -> BuildSetUp:
        return BuildSetUp(self)

    @cached_property
    def repairs(self) -> LentPatches:
        return LentPatches(self)

    def guide(self, graph: Graph) -> Shortcuts:
        return Shortcuts(self.observer, self.question, graph, self.history)

    def asking(self, question: Question) -> RealTester:
        return replace(self, question=question)

    def with_builds(self, builds: Builds) -> RealTester:
        return replace(self, conditions=replace(self.conditions, builds=builds))

    def tell(self, event: Event) -> None:
        if event.seconds_left and not self.space.builder.made:  # No build has been timed yet.
            event = replace(event, seconds_left=None)
        self.space.progress(event)

    def run(self, commit: str, *, clean: bool = False) -> Observation:
        run = self.observer.observe(commit, clean=clean)
        return self.question.classify(run) if self.question.classify else run

    def works(self, commit: str) -> bool | None:
        sanity = self.conditions.recipe.with_sanity_probe()
        if sanity is None:
            return None
        runner = ProbeRunner(self.space, sanity)
        if runner.placed(self.builds, commit, clean=False).failure:
            return False
        runs = (
            runner.run_on(self.builds, commit, clean=False, against=None)
            for _ in range(_SANITY_RUNS)
        )
        return any(run.symptom.passed for run in runs)

    def evidence(self) -> list[BuildRuns]:
        return self.observer.reader.evidence(self.graph, self.question)

    def costs(self, evidence: list[BuildRuns]) -> Costs:
        return self.observer.reader.costs(self.graph, evidence)

    def forget_runs(self) -> None:
        self.observer.forget_runs()

    def forget_builds(self, commits: Collection[str]) -> None:
        span = self.question.span
        self.builds.forget(commits, span.older, span.newer)

    def device_worked(self, conclusion: Conclusion) -> bool:
        observer, health = self.observer, self.observer.health
        if conclusion.status.names_commits:
            # The closing check ends in a failure of the bad side, which had failed before a pass.
            doubted = self.space.journal.unconfirmed_failures(self.space.options.host or "")
            if len(doubted) == 1 and doubted[0].commit in conclusion.bounds:
                return True
            return health.confirm_failures(observer.known_good())
        if conclusion.status is not Status.NO_GOOD:
            return True
        good = self.question.span.good
        build = self.builds.find(good, clean=False)
        if build is None or build.failure:
            return True
        if known_good := observer.known_good():
            return health.confirm_failures(known_good)
        return health.confirm_that_nothing_passes(observer.as_known_good(good, build))

    def ask_the_application(self, good: str, bad: str) -> tuple[bool, str] | None:
        return self.application(self.builds, good, bad) if self.application else None
