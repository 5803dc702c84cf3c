"""Keep a farm's workers busy with the builds that the search is likeliest to want."""

from collections.abc import Sequence

from bisector.model import BuildRuns
from bisector.search import Costs, Search, Test
from bisector.session.bench import Bench


class SideBySide:
    """Builds run on the workers while probes run here, one at a time."""

    def __init__(self, bench: Bench, search: Search) -> None:
        self._bench, self._space, self._search = bench, bench.space, search
        self._arrived: list[tuple[str, bool]] = []
        self._timed = bench.recipe.probe.spec.metric is not None
        self._used = False

    def instead_of(self, test: Test, evidence: Sequence[BuildRuns], costs: Costs) -> Test | None:
        """A test that needs no build, or None once a build has ended or a while has passed."""
        space, wanted = self._space, (test.commits[0], test.clean)
        ready = space.builder.find(wanted[0], clean=wanted[1]) is not None
        if (ready and not self._used) or (farm := space.farm) is None:
            return test
        self._used = True
        if ended := farm.collect():
            for commit, build in ended:
                space.announce(commit, build)
                if build.failure:
                    self._bench.observe(commit)  # stops the run if the set-up is at fault
            self._arrived += [(commit, build.clean) for commit, build in ended if not build.failure]
            return None
        forecast = self._search.forecast(evidence, costs)
        self._arrived = [build for build in self._arrived if forecast.matters(*build)]
        if ready and not forecast.ends_known:
            return test
        if self._arrived and forecast.ends_known:
            commit, clean = self._arrived.pop(forecast.most_telling([c for c, _ in self._arrived]))
            return Test((commit,), "narrowing the range", clean=clean)
        for job in farm.busy:
            if job != wanted and not forecast.matters(*job):
                farm.cancel(*job)
        # A metric's runs wait for every build, so none is started while there are runs to make.
        if not (ready and self._timed):
            fresh = forecast.best_set(farm.busy, farm.free, None if ready else wanted, farm.size)
            for commit, clean in fresh:
                farm.start(commit, clean=clean)
        if ready or not farm.busy:
            return test
        farm.wait(1.0)
        return None

    def stop(self) -> None:
        """Nothing that is still being built can matter."""
        if self._used and (farm := self._space.farm):
            for build in farm.busy:
                farm.cancel(*build)
