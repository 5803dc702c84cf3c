"""Read the journal and the store as evidence for the search. Nothing is run or written."""

from collections.abc import Container
from statistics import mean, median

from bisector.bisecting.question import Classifier, Question
from bisector.building.store import Build
from bisector.model import BuildRuns, Observation
from bisector.search import Costs, Graph
from bisector.testing.conditions import Conditions
from bisector.testing.marks import Marks

_OVERHEAD = 0.01
"""Seconds that the harness adds to a run, so that no run is free."""


class JournalReader:
    """The recorded runs that were made under some conditions."""

    def __init__(self, conditions: Conditions) -> None:
        self._space = conditions.runner.space
        self._journal = self._space.journal
        self._marks = Marks(self._space, conditions.recipe)
        self._conditions = conditions
        self._builds = conditions.builds

    def key(self, commit: str, build: Build) -> str:
        """Give the key that the journal files this build's runs under."""
        conditions = self._conditions
        baseline = conditions.reference.baseline.key if conditions.reference else ""
        return conditions.runner.key(self._builds, commit, build) + baseline + conditions.epoch

    def runs(self, commit: str, build: Build) -> tuple[Observation, ...]:
        return self._journal.under(self.key(commit, build))

    def slowest_pass(self, commits: Container[str]) -> float | None:
        """Find the longest time that a passing run of one of these commits has taken."""
        seconds = (
            run.seconds
            for commit, build in self._builds.stored(commits)
            if not build.failure
            for run in self.runs(commit, build)
            if run.symptom.passed
        )
        return max(seconds, default=None)

    def evidence(self, graph: Graph, question: Question) -> list[BuildRuns]:
        """List all that is known of the commits. A mark replaces a build, but not at an end."""
        marks = self._marks.evidence(graph, question)
        marked = {mark.commit for mark in marks}
        tested = [
            self._build_runs(commit, build, question.classify)
            for commit, build in self._builds.stored(graph.index)
            if commit not in marked
        ]
        return tested + marks

    def costs(self, graph: Graph, evidence: list[BuildRuns]) -> Costs:
        """Estimate the seconds of the next build, an incremental one, and of a run that passes."""
        builds = [build for _, build in self._builds.stored(graph.index) if not build.failure]
        builds = [build for build in builds if not build.clean] or builds
        runs = [run for known in evidence if known.built for run in known.observations]
        runs = [run for run in runs if run.symptom.passed] or runs
        return Costs(
            median(build.seconds for build in builds) if builds else 1.0,
            _OVERHEAD + (mean(run.seconds for run in runs) if runs else 1.0),
        )

    def _build_runs(self, commit: str, build: Build, classify: Classifier | None) -> BuildRuns:
        if build.failure:
            sitting = self._space.sitting if self._space.builder.is_new(build) else ""
            failure = Observation(build.failure, build.seconds, sitting=sitting, log=build.log)
            return BuildRuns(commit, build.clean, f"{build.key} {build.clean}", (failure,))
        key = self.key(commit, build)
        runs = self._journal.under(key)
        if classify:
            runs = tuple(map(classify, runs))
        return BuildRuns(
            commit,
            build.clean,
            # The search counts on a key's runs only ever being added to, so a drop makes a new key.
            f"{key} {self._journal.drops}",
            runs,
            imported=build.imported,
            harmful=self._journal.incidents(key) > 1,
            origin=build.origin,
        )
