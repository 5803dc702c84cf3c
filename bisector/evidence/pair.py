"""A side that works and a side that fails: two builds, two installed drivers, or two options."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.errors import CannotError
from bisector.model import Observation, Progress, Symptom
from bisector.probing.prober import Attempt, Runner
from bisector.recipe import Probe
from bisector.recipe.schema import DriverSpec, IrSpec
from bisector.search.retest import Retest, Retested
from bisector.storage import empty
from bisector.suites.verdict import is_about_a_skip, skip_as_failure
from bisector.workspace.options import Clock


@dataclass(frozen=True)
class Variation:
    """What one run does differently from the probe as it is written."""

    options: str = ""
    prelude: str = ""
    env: dict[str, str] = field(default_factory=dict)
    dump: IrSpec | None = None


AS_WRITTEN = Variation()


class Pair(ABC):
    """Two sides to run a probe on. The runs are not written to the journal."""

    probe: Probe
    good: str | None
    """None where nothing is known to work."""
    bad: str
    symptom: Symptom
    driver: DriverSpec
    scratch: Path
    clock: Clock
    progress: Progress
    confidence = 0.995
    unrelated: tuple[Symptom, ...] = ()
    """Failures that are known to be something else."""

    @abstractmethod
    def attempt(self, side: str) -> Attempt:
        """Make that side ready for a run."""

    @abstractmethod
    def runner(self, probe: Probe) -> Runner: ...

    @abstractmethod
    def judged(self, attempt: Attempt) -> Observation:
        """Run the probe itself, against whatever it is usually compared with."""

    def check_time(self) -> None:
        if self.clock.out_of_time:
            raise CannotError("the budget ran out")

    def run(self, side: str, variation: Variation = AS_WRITTEN) -> Observation:
        self.check_time()
        run = self.judged(self.varied(side, variation))
        if is_about_a_skip(self.symptom):
            return replace(run, symptom=skip_as_failure(run.symptom))
        return run

    def varied(self, side: str, variation: Variation) -> Attempt:
        attempt = self.attempt(side)
        driver = replace(attempt.driver, env={**attempt.driver.env, **variation.env})
        options = f"{attempt.options or ''} {variation.options}".strip() or None
        limits = replace(attempt.limits, backtrace=False)
        return replace(
            attempt,
            driver=driver,
            options=options,
            limits=limits,
            prelude=variation.prelude,
            dump=variation.dump,
        )

    def outputs(self, probe: Probe) -> tuple[Observation, Reference]:
        """Run another probe on the good side, and keep its outputs."""
        assert self.good
        reference = Reference(empty(self.scratch / "outputs"))
        return self.runner(probe).run(replace(self.attempt(self.good), record=reference)), reference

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
