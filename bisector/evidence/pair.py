"""A side that works and a side that fails: two builds, two installed drivers, or two options."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.errors import CannotError
from bisector.model import Observation, Progress, Symptom
from bisector.probing.attempt import Attempt
from bisector.probing.made_up_inputs import with_inputs_of
from bisector.probing.prober import Runner
from bisector.recipe import Probe
from bisector.recipe.probe_schema import IrSpec
from bisector.recipe.schema import DriverSpec
from bisector.search.retest import Retest, Retested
from bisector.storage import empty
from bisector.suites.verdict import is_about_a_skip, skip_as_failure
from bisector.testing.conditions import Conditions
from bisector.testing.installed_probe import InstalledSides
from bisector.text import short
from bisector.workspace.options import Clock


@dataclass(frozen=True)
class Variation:
    """What one run does differently from the probe as it is written."""

    options: str = ""
    prelude: str = ""
    env: dict[str, str] = field(default_factory=dict)
    dump: IrSpec | None = None


AS_WRITTEN = Variation()


class _BuildFailedError(CannotError):
    def __init__(self, commit: str, run: Observation) -> None:
        super().__init__(f"{short(commit)} does not build: {run.symptom.detail}")
        self.run = run


@dataclass
class BuiltSides:
    """The builds of a bisection, in which any commit can be a side."""

    conditions: Conditions
    clean: bool = True
    """Whether builds have to be clean ones. The hunk search turns this off for a time."""

    def attempt(self, side: str) -> Attempt:
        """Make that side ready for a run."""
        runner, builds = self.conditions.runner, self.conditions.builds
        # Recording the reference uses the prefix, so it has to come before this side is put there.
        self.conditions.reference_outputs()
        build = runner.placed(builds, side, clean=self.clean)
        if build.failure:
            raise _BuildFailedError(side, Observation(build.failure, log=build.log))
        return runner.attempt(builds, side, build)

    def runner(self, probe: Probe) -> Runner:
        """Give a runner for another probe."""
        return self.conditions.runner.prober(probe)

    def run(self, attempt: Attempt) -> Observation:
        """Run the probe itself, against whatever it is usually compared with."""
        against = self.conditions.reference_outputs()
        return self.conditions.runner.run(replace(attempt, against=against))


@dataclass(frozen=True)
class Pair:
    """Two sides to run a probe on. The runs are not written to the journal."""

    sides: BuiltSides | InstalledSides
    probe: Probe
    good: str | None
    """None where nothing is known to work."""
    bad: str
    symptom: Symptom
    scratch: Path
    clock: Clock
    progress: Progress
    confidence: float
    driver: DriverSpec = field(default_factory=DriverSpec)
    unrelated: tuple[Symptom, ...] = ()
    """Failures that are known to be something else."""

    def check_time(self) -> None:
        if self.clock.out_of_time:
            raise CannotError("the budget ran out")

    def attempt(self, side: str, variation: Variation = AS_WRITTEN) -> Attempt:
        """Make that side ready for a run."""
        attempt = self.sides.attempt(side)
        return replace(
            attempt,
            driver=replace(attempt.driver, env={**attempt.driver.env, **variation.env}),
            options=f"{attempt.options or ''} {variation.options}".strip() or None,
            limits=replace(attempt.limits, backtrace=False),
            prelude=variation.prelude,
            dump=variation.dump,
        )

    def run(self, side: str, variation: Variation = AS_WRITTEN) -> Observation:
        self.check_time()
        try:
            run = self.sides.run(self.attempt(side, variation))
        except _BuildFailedError as error:
            return error.run
        if is_about_a_skip(self.symptom):
            return replace(run, symptom=skip_as_failure(run.symptom))
        return run

    def outputs(self, probe: Probe) -> tuple[Observation, Reference]:
        """Run another probe on the good side, and keep its outputs."""
        assert self.good
        reference = Reference(empty(self.scratch / "outputs"))
        attempt = replace(self.attempt(self.good), record=reference)
        return self.sides.runner(probe).run(attempt), reference

    def probe_with_its_inputs(self) -> Probe:
        """Give the probe. If its inputs are made up, one run shows which of them fail."""
        if not self.probe.has_made_up_inputs:
            return self.probe
        return with_inputs_of(self.probe, self.run(self.bad))

    @cached_property
    def retest(self) -> Retest:
        metric = self.probe.spec.metric
        return Retest(
            self.symptom,
            partial(self.run, self.bad),
            self.confidence,
            good=partial(self.run, self.good) if self.good else None,
            better=metric.better if metric else None,
            unrelated=self.unrelated,
        )

    def test(self, side: str, variation: Variation = AS_WRITTEN) -> Retested:
        """Find out whether the side has the fault."""
        return self.retest.test(partial(self.run, side, variation))
