"""Tonight's runs of one probe: of all of it, and of single tests of a suite."""

from collections import defaultdict
from dataclasses import replace

from bisector.hunting.track import Track
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.session.bench import Bench
from bisector.session.workspace import Workspace


class OutOfTime(Exception):
    """The night's budget is spent."""


def with_env(recipe: Recipe, **env: str) -> Recipe:
    spec = recipe.probe.spec.model_copy(update={"env": recipe.probe.spec.env | env})
    return replace(recipe, probe=replace(recipe.probe, spec=spec))


class FreshRuns:
    """Runs that were made tonight. The tests of a suite share them."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._runs: dict[str, list[Observation]] = defaultdict(list)

    def take(self, commit: str, count: int) -> list[Observation]:
        """Return the first `count` runs, and make those that are missing. Raises OutOfTime."""
        runs = self._runs[commit]
        while len(runs) < count:
            if self.bench.space.clock.out_of_time:
                raise OutOfTime
            runs.append(self.bench.observe(commit, clean=True))
        return runs[:count]

    def forget(self) -> None:
        self._runs.clear()


class ProbeRuns:
    """The fresh runs of a whole probe, and of each of its tests when run alone."""

    def __init__(self, space: Workspace, recipe: Recipe, probe_track: Track, tip: str) -> None:
        self.space = space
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
            recipe = with_env(self.recipe, ONLY_TEST=test) if test else self.recipe
            epoch = f" epoch {set_up.epoch}" if set_up.epoch else ""
            bench = Bench(self.space, recipe, unattended=True, epoch=epoch)
            bench.compare_with(set_up.baseline or self.tip)
            if bench.baseline and bench.baseline.failure and set_up.baseline != self.tip:
                set_up.baseline = self.tip  # so that outputs are compared again, from now on
                bench.compare_with(self.tip)
            self._fresh[test] = FreshRuns(bench)
        return self._fresh[test]
