"""Keep the workers busy with the builds that the search is likeliest to want."""

from collections.abc import Sequence

from bisector.model import BuildRuns
from bisector.remote.pool import BuildPool
from bisector.search import Costs, Search, Test
from bisector.testing.observer import Observer


class BuildScheduler:
    """Builds run on the workers while probes run here, one at a time."""

    def __init__(self, tester: Observer) -> None:
        self._tester = tester
        self._space = tester.space
        self._builds = tester.conditions.builds
        self._timed = tester.conditions.recipe.probe.spec.metric is not None
        self._arrived: list[tuple[str, bool]] = []
        """The commit of each new build that has not been probed, and whether it is clean."""
        self._pool: BuildPool | None = None
        """It is started when the first build is missing."""

    def instead_of(
        self, test: Test, search: Search, evidence: Sequence[BuildRuns], costs: Costs
    ) -> Test | None:
        """Give a test that needs no build, or None once a build has ended or a while has passed."""
        wanted = (test.commits[0], test.clean)
        ready = self._builds.find(test.commits[0], clean=test.clean) is not None
        if not ready:
            self._pool = self._space.pool
        pool = self._pool
        if pool is None:
            return test
        if self._collect(pool):
            return None
        forecast = search.forecast(evidence, costs)
        self._arrived = [build for build in self._arrived if forecast.matters(*build)]
        if ready and not forecast.ends_known:
            return test
        if self._arrived and forecast.ends_known:
            place = forecast.most_telling([commit for commit, _ in self._arrived])
            commit, clean = self._arrived.pop(place)
            return Test((commit,), "narrowing the range", clean=clean)
        for job in pool.busy(self._builds):
            if job != wanted and not forecast.matters(*job):
                pool.cancel(self._builds, *job)
        # A metric's runs wait for every build, so none is started while there are runs to make.
        if not (ready and self._timed):
            busy, needed = pool.busy(self._builds), None if ready else wanted
            for commit, clean in forecast.best_set(busy, pool.free, needed, pool.size):
                pool.start(self._builds, commit, clean=clean)
        if ready or not pool.busy(self._builds):
            return test
        pool.wait(1.0)
        return None

    def stop(self) -> None:
        """Cancel the builds that are still running, since none of them can matter now."""
        if self._pool:
            for job in self._pool.busy(self._builds):
                self._pool.cancel(self._builds, *job)

    def _collect(self, pool: BuildPool) -> bool:
        """Take in the builds that have ended, and say whether there were any."""
        ended = pool.collect(self._builds)
        for commit, build in ended:
            self._space.announce(commit, build)
            if build.failure:
                self._tester.observe(commit)  # This stops the run if the set-up is at fault.
            else:
                self._arrived.append((commit, build.clean))
        return bool(ended)
