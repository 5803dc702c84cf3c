"""Tonight's runs of one probe: of all of it, and of single tests of a suite."""

from collections import defaultdict

from bisector.building.builds import Builds
from bisector.hunting.shared_searches import Search
from bisector.hunting.track import Track
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.suites.verdict import ended_early
from bisector.testing.conditions import Conditions
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.set_up_faults import looks_like_set_up
from bisector.workspace.workspace import Workspace

_SECONDS_FOR_REPEATS = 30.0
"""Further runs of a probe are made only as far as they fit into this time."""
_RESULTS_IN_REPEATS = 300_000
"""Nor are more results than this read for them, however quickly a suite writes them."""
RUN_OVERHEAD = 0.01
"""Seconds that the harness adds to a run, so that no run is free."""


class OutOfTime(Exception):
    """The night's budget is spent."""


class FreshRuns:
    """Runs that were made tonight. The tests of a suite share them."""

    def __init__(self, tester: Observer) -> None:
        self.tester = tester
        self._runs: dict[str, list[Observation]] = defaultdict(list)

    def take(self, commit: str, count: int, tester: Observer | None = None) -> list[Observation]:
        """Return the first `count` runs, and make those that are missing. Raises OutOfTime."""
        tester = tester or self.tester
        runs = self._runs[commit]
        while len(runs) < count:
            if tester.space.clock.out_of_time:
                raise OutOfTime
            runs.append(tester.observe(commit, clean=True))
        return runs[:count]

    def forget(self) -> None:
        self._runs.clear()


class ProbeRuns:
    """The fresh runs of a whole probe, and of each of its tests when run alone."""

    def __init__(
        self, space: Workspace, builds: Builds, recipe: Recipe, probe_track: Track, tip: str
    ) -> None:
        self.space = space
        self.builds = builds
        self.recipe = recipe
        self.name = recipe.probe.name
        self.probe_track = probe_track
        self.tip = tip
        self.searches: list[Search] = []
        """Tonight's searches with whole runs of the suite, which its tests may share."""
        self._fresh: dict[str, FreshRuns] = {}

    @property
    def whole(self) -> FreshRuns:
        return self.of("")

    def of(self, test: str) -> FreshRuns:
        if test not in self._fresh:
            track = self.probe_track
            recipe = self.recipe.with_test(test) if test else self.recipe
            epoch = f" epoch {track.epoch}" if track.epoch else ""
            runner = ProbeRunner(self.space, recipe, unattended=True)
            conditions = Conditions(runner, self.builds, epoch=epoch)
            conditions = conditions.compared_with(track.baseline or self.tip)
            reference = conditions.reference
            if reference and reference.baseline.failure and track.baseline != self.tip:
                track.baseline = self.tip  # so that outputs are compared again, from now on
                conditions = conditions.compared_with(self.tip)
            self._fresh[test] = FreshRuns(Observer(self.space, conditions))
        return self._fresh[test]

    def count_for(self, commit: str, wanted: int) -> int:
        """Choose a number of runs: as many as are `wanted` and cheap, and `--repeat` at least."""
        (run,) = self.whole.take(commit, 1)
        by_time = int(_SECONDS_FOR_REPEATS / (run.seconds + RUN_OVERHEAD))
        by_results = _RESULTS_IN_REPEATS // max(len(run.tests), 1)
        return max(min(wanted, by_time, by_results), self.space.options.repeat)

    def why_not_in_full(self, runs: list[Observation]) -> str | None:
        """Say so if these runs of one commit did not test all that the probe is there for."""
        probe, name = self.recipe.probe, self.name
        has_results = any(run.tests or run.symptom.message == "skipped" for run in runs)
        empty_suite = probe.is_suite and not has_results
        if empty_suite or all(looks_like_set_up(run.symptom) for run in runs):
            return f"{name} could not run: {runs[0].symptom}"
        if probe.spec.cts and all(run.messages and ended_early(run.symptom) for run in runs):
            return f"{name} ended in {list(runs[0].tests)[-1]}, so its later tests were not run"
        return None
