"""Read the journal and the store as evidence for the search. Nothing is run or written."""

from collections.abc import Container
from statistics import mean, median

from bisector.building.store import Build
from bisector.model import BuildRuns, Observation
from bisector.recipe import Recipe
from bisector.search import Costs, Graph
from bisector.suites.names import normalised_name
from bisector.testing.conditions import Classifier, Conditions
from bisector.text import fingerprint
from bisector.workspace.journal import Journal

_OVERHEAD = 0.01
"""Seconds that the harness adds to a run, so that no run is free."""


def marks_key(recipe: Recipe) -> str:
    """Make the key of a probe's marks, which outlive changes to its files and its timeout."""
    probe = recipe.probe
    test = [normalised_name(probe.selection.test)] if probe.selection.test else []
    return fingerprint(probe.name, probe.spec.command, *test)


class JournalReader:
    """The recorded runs that were made under some conditions."""

    def __init__(self, journal: Journal, conditions: Conditions) -> None:
        self._journal = journal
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

    def evidence(self, graph: Graph, classify: Classifier | None) -> list[BuildRuns]:
        """List all that is known of the commits. A mark replaces a build, but not at an end."""
        marks = {
            commit: verdict
            for commit, verdict in sorted(
                self._journal.marks(marks_key(self._conditions.recipe)).items()
            )
            if commit in graph.index and commit not in (graph.names[0], graph.names[-1])
        }
        tested = [
            self._build_runs(commit, build, classify)
            for commit, build in self._builds.stored(graph.index)
            if commit not in marks
        ]
        return tested + [BuildRuns.marked(commit, verdict) for commit, verdict in marks.items()]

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
            failure = Observation(build.failure, build.seconds, log=build.log)
            return BuildRuns(commit, build.clean, f"{build.key} {build.clean}", (failure,))
        runs = self.runs(commit, build)
        if classify:
            runs = tuple(map(classify, runs))
        # The search counts on a key's runs only ever being added to, so a drop makes a new key.
        key = f"{self.key(commit, build)} {self._journal.drops}"
        return BuildRuns(commit, build.clean, key, runs)
