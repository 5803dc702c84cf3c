"""Tonight's runs of one probe: of all of it, and of single tests of a suite."""

from collections import defaultdict

from bisector.building.builds import Builds
from bisector.hunting.track import Track
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.testing.conditions import Conditions
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.workspace.workspace import Workspace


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
        self.probe_track = probe_track
        self.tip = tip
        self._fresh: dict[str, FreshRuns] = {}

    @property
    def whole(self) -> FreshRuns:
        return self.of("")

    def of(self, test: str) -> FreshRuns:
        if test not in self._fresh:
            set_up = self.probe_track.set_up
            recipe = self.recipe.with_test(test) if test else self.recipe
            epoch = f" epoch {set_up.epoch}" if set_up.epoch else ""
            runner = ProbeRunner(self.space, recipe, unattended=True)
            conditions = Conditions(runner, self.builds, epoch=epoch)
            conditions = conditions.compared_with(set_up.baseline or self.tip)
            reference = conditions.reference
            if reference and reference.baseline.failure and set_up.baseline != self.tip:
                set_up.baseline = self.tip  # so that outputs are compared again, from now on
                conditions = conditions.compared_with(self.tip)
            self._fresh[test] = FreshRuns(Observer(self.space, conditions))
        return self._fresh[test]
