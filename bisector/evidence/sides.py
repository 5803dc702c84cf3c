"""The two kinds of `Pair`: builds from a bisection, and drivers that are installed."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from bisector.errors import CannotError
from bisector.evidence.pair import AS_WRITTEN, Pair, Variation
from bisector.model import Event, Observation, Progress
from bisector.probing.against import Against, BuildOptions, OtherDriver
from bisector.probing.prober import Attempt, Prober, Runner
from bisector.probing.reference_runner import ReferenceRunner, installed_driver
from bisector.process import OWNER
from bisector.recipe import LimitsSpec, Probe
from bisector.recipe.schema import DriverSpec
from bisector.result import Outcome, Result
from bisector.search.retest import wait_for_failure
from bisector.testing.conditions import Conditions
from bisector.testing.limits import limits_for
from bisector.text import short
from bisector.workspace.options import Clock

# An installed driver that passes is run again up to these limits, so that a flaky fault can show
# itself and a driver with no fault does not keep the user waiting.
_MOST_RUNS_FOR_A_FAILURE = 10
_MOST_SECONDS_FOR_A_FAILURE = 20


class BisectedBuilds(Pair):
    """The good and the bad commit that a bisection ended on. It can run any other commit too."""

    def __init__(self, conditions: Conditions, result: Result) -> None:
        good, bad = result.edge("good"), result.edge("bad")
        if bad is None or result.symptom is None or result.symptom.passed:
            why = f" ({result.reason})" if result.reason else ""
            raise CannotError(
                f"the bisection ended {result.status}, with no commit that fails{why}"
            )
        self.conditions = conditions.compared_with(result.good) if good else conditions
        self.space = conditions.runner.space
        self.probe = conditions.recipe.probe
        self.driver = conditions.recipe.spec.driver
        self.good = good.commit.hash if good else None
        self.bad = bad.commit.hash
        self.symptom = result.symptom
        self.unrelated = tuple(other.symptom for other in result.other_failures)
        self.scratch = self.space.work / "evidence"
        self.clock = self.space.clock
        self.confidence = self.space.options.confidence
        self.progress = self.space.progress
        self.clean = True
        """Whether builds have to be clean ones. The hunk search turns this off for a time."""

    def run(self, side: str, variation: Variation = AS_WRITTEN) -> Observation:
        self.check_time()
        build = self.space.built(self.conditions.builds, side, clean=self.clean)
        if build.failure:
            return Observation(build.failure, log=build.log)
        return super().run(side, variation)

    def attempt(self, side: str) -> Attempt:
        runner, builds = self.conditions.runner, self.conditions.builds
        # Recording the reference uses the prefix, so it has to come before this side is put there.
        self.conditions.reference_outputs()
        build = runner.placed(builds, side, clean=self.clean)
        if build.failure:
            raise CannotError(f"{short(side)} does not build: {build.failure.detail}")
        return runner.attempt(builds, side, build)

    def runner(self, probe: Probe) -> Runner:
        return self.conditions.runner.prober(probe)

    def judged(self, attempt: Attempt) -> Observation:
        against = self.conditions.reference_outputs()
        return self.conditions.runner.run(replace(attempt, against=against))


class Installed(Pair):
    """An installed driver, compared with another driver or with other build options."""

    def __init__(
        self,
        probe: Probe,
        icd: str,
        against: Against | None,
        device: str | None,
        scratch: Path,
        clock: Clock,
        progress: Progress,
    ) -> None:
        self.probe = probe
        self.scratch = scratch
        self.clock = clock
        self.progress = progress
        self.bad = icd
        self.good = against.text if against else None
        self.driver = DriverSpec()
        env = {"RECIPE_DIR": str(probe.directory)}
        self._drivers = {icd: installed_driver(icd, env, device)}
        self._build_options: dict[str, str] = {}
        match against:
            case OtherDriver(side):
                self._drivers[side] = installed_driver(side, env, None)
            case BuildOptions(side):
                self._drivers[side] = self._drivers[icd]
                self._build_options[side] = side
        self._reference_runner = ReferenceRunner(
            self.runner(probe), scratch / "references", LimitsSpec().first_timeout, against
        )
        self._slowest_pass: float | None = None
        self.runs: dict[str, list[Observation]] = {}
        """The runs that `observe` made of each side."""

    def observe(self, repeat: int) -> None:
        """Run each side `repeat` times, and take the symptom from the bad side's runs."""
        sides = [self.good, self.bad] if self.good else [self.bad]
        for side in sides:
            self.runs[side] = [self._run_as_written(side) for _ in range(repeat)]
        if self.runs[self.bad][-1].symptom.passed:
            self.runs[self.bad] = wait_for_failure(
                partial(self._run_as_written, self.bad),
                self.runs[self.bad],
                _MOST_RUNS_FOR_A_FAILURE,
                most_seconds=_MOST_SECONDS_FOR_A_FAILURE,
            )
        self.symptom = Outcome(tuple(self.runs[self.bad])).example.symptom

    def _run_as_written(self, side: str) -> Observation:
        return self.judged(self.attempt(side))

    def attempt(self, side: str) -> Attempt:
        self.progress(Event("doing", f"probing {side}"))
        first_run = not self.runs.get(side)
        limits = limits_for(self.probe, LimitsSpec(), self._slowest_pass, backtrace=first_run)
        (self.scratch / "logs").mkdir(parents=True, exist_ok=True)
        log = self.scratch / "logs" / f"{os.urandom(4).hex()}.log"
        return Attempt(self._drivers[side], limits, log, options=self._build_options.get(side))

    def runner(self, probe: Probe) -> Runner:
        return Prober(probe, self.scratch / "run", {OWNER: str(self.scratch)})

    def judged(self, attempt: Attempt) -> Observation:
        run = self._reference_runner.run(attempt)
        if run.symptom.passed:
            self._slowest_pass = max(run.seconds, self._slowest_pass or 0.0)
        return run
