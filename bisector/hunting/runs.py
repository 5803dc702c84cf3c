"""Tonight's runs of one probe: of all of it, and of single tests of a suite."""

from collections import defaultdict
from dataclasses import replace

from bisector.hunting.state import Track
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.session.bench import Bench
from bisector.session.workspace import Workspace


class OutOfTime(Exception):
    """The night's budget is spent."""


def with_env(recipe: Recipe, **env: str) -> Recipe:
    spec = recipe.probe.spec.model_copy(update={"env": recipe.probe.spec.env | env})
    return replace(recipe, probe=replace(recipe.probe, spec=spec))


class Fresh:
    """Runs that were made tonight. The tests of a suite share them."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._runs: dict[str, list[Observation]] = defaultdict(list)

    def take(self, commit: str, count: int) -> list[Observation]:
        """Raises OutOfTime."""
        runs = self._runs[commit]
        while len(runs) < count:
            if self.bench.space.clock.out_of_time:
                raise OutOfTime
            runs.append(self.bench.observe(commit, clean=True))
        return runs[:count]

    def forget(self) -> None:
        self._runs.clear()


class Runs:
    """`own` is the probe's track, which says what its outputs are compared with."""

    def __init__(self, space: Workspace, recipe: Recipe, own: Track, tip: str) -> None:
        self.space, self.recipe, self.own, self.tip = space, recipe, own, tip
        self._fresh: dict[str, Fresh] = {}

    @property
    def whole(self) -> Fresh:
        return self.of("")

    def of(self, test: str) -> Fresh:
        if test not in self._fresh:
            own, recipe = self.own, with_env(self.recipe, ONLY_TEST=test) if test else self.recipe
            epoch = f" epoch {own.epoch}" if own.epoch else ""
            bench = Bench(self.space, recipe, unattended=True, epoch=epoch)
            bench.compare_with(own.base or self.tip)
            if bench.baseline and bench.baseline.failure and own.base != self.tip:
                own.base = self.tip  # so that outputs are compared again, from now on
                bench.compare_with(self.tip)
            self._fresh[test] = Fresh(bench)
        return self._fresh[test]
