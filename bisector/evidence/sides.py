"""Where a pair's two sides come from: stored builds, or drivers that are installed."""

import os
from dataclasses import replace
from pathlib import Path

from bisector.errors import InputError
from bisector.evidence.pair import AS_WRITTEN, CannotError, Pair, Variation
from bisector.model import Event, Observation, Progress
from bisector.probing.prober import Attempt, Prober, Runner
from bisector.probing.reference_runner import ReferenceRunner, installed_driver
from bisector.process import OWNER
from bisector.recipe import LimitsSpec, Probe
from bisector.recipe.schema import DriverSpec
from bisector.result import Outcome, Result
from bisector.session.bench import Bench
from bisector.session.limits import limits_for
from bisector.session.options import Clock


class Builds(Pair):
    """The two edges of a bisection. Any other commit can be a side too."""

    def __init__(self, bench: Bench, result: Result) -> None:
        good, bad, space = result.edge("good"), result.edge("bad"), bench.space
        if bad is None or result.symptom is None or result.symptom.passed:
            raise CannotError(f"the bisection ended {result.status}, with no commit that fails")
        self.bench, self.probe, self.driver = bench, bench.recipe.probe, bench.recipe.spec.driver
        self.good, self.bad = good.commit.hash if good else None, bad.commit.hash
        self.symptom, self.scratch, self.clock = (
            result.symptom,
            space.work / "evidence",
            space.clock,
        )
        self.confidence, self.progress = space.options.confidence, space.progress
        self.clean = True
        """Whether builds have to be."""
        self._reference = result.good if good else None

    def run(self, side: str, variation: Variation = AS_WRITTEN) -> Observation:
        self.check_time()
        if failure := (build := self.bench.space.built(side, clean=self.clean)).failure:
            return Observation(failure, log=build.log)
        return super().run(side, variation)

    def attempt(self, side: str) -> Attempt:
        if self._reference:
            self.bench.compare_with(self._reference)
            self._reference = None
        build = self.bench.rig.placed(side, clean=self.clean)
        if build.failure:
            raise CannotError(f"{side[:12]} does not build: {build.failure.detail}")
        return self.bench.rig.attempt(side, build)

    def runner(self, probe: Probe) -> Runner:
        return self.bench.rig.runner(probe)

    def judged(self, attempt: Attempt) -> Observation:
        return self.bench.rig.run(replace(attempt, against=self.bench.reference))


class Installed(Pair):
    """A driver that is there already, against another one or against other build options."""

    def __init__(
        self,
        probe: Probe,
        icd: str,
        against: str | None,
        device: str | None,
        scratch: Path,
        clock: Clock,
        progress: Progress,
    ) -> None:
        self.probe, self.scratch, self.clock, self.progress = probe, scratch, clock, progress
        self.bad, self.good, self.driver = icd, against, DriverSpec()
        if against is not None and against.startswith("-") and not probe.in_worker:
            raise InputError(
                "--against: build options need a kernel or a Python probe; name a driver"
            )
        env = {"RECIPE_DIR": str(probe.directory)}
        self._drivers = {icd: installed_driver(icd, env, device)}
        if against is not None and not against.startswith("-"):
            self._drivers[against] = installed_driver(against, env, None)
        self._reference_runner = ReferenceRunner(
            self.runner(probe), scratch / "references", LimitsSpec().first_timeout, against
        )
        self._slowest: float | None = None
        self.runs: dict[str, list[Observation]] = {}

    def observe(self, repeat: int) -> None:
        """Find the symptom. A flaky fault gets some runs to show itself."""
        for side in filter(None, (self.good, self.bad)):
            runs = self.runs[side] = []
            while len(runs) < repeat or (
                side == self.bad
                and runs[-1].symptom.passed
                and len(runs) < 10
                and sum(r.seconds for r in runs) < 20
            ):
                runs.append(self.judged(self.attempt(side)))
        self.symptom = Outcome(tuple(self.runs[self.bad])).example.symptom

    def attempt(self, side: str) -> Attempt:
        self.progress(Event("doing", f"probing {side}"))
        limits = limits_for(
            self.probe, LimitsSpec(), self._slowest, backtrace=not self.runs.get(side)
        )
        (self.scratch / "logs").mkdir(parents=True, exist_ok=True)
        log = self.scratch / "logs" / f"{os.urandom(4).hex()}.log"
        options = None if side in self._drivers else side
        return Attempt(
            self._drivers.get(side, self._drivers[self.bad]), limits, log, options=options
        )

    def runner(self, probe: Probe) -> Runner:
        return Prober(probe, self.scratch / "run", {OWNER: str(self.scratch)})

    def judged(self, attempt: Attempt) -> Observation:
        run = self._reference_runner.run(attempt)
        if run.symptom.passed:
            self._slowest = max(run.seconds, self._slowest or 0.0)
        return run
