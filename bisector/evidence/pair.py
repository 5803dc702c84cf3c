"""A side that works and a side that fails: two builds, two installed drivers, or two options."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.model import Kind, Observation, Progress, Symptom
from bisector.probing.prober import Attempt, Runner
from bisector.recipe import Probe
from bisector.recipe.schema import DriverSpec, IrSpec
from bisector.search.matching import FailurePattern, learn_pattern, similar
from bisector.search.metrics import place_between
from bisector.search.tally import runs_to_rule_out
from bisector.storage import empty
from bisector.suites.verdict import is_about_a_skip, skip_as_failure
from bisector.workspace.options import Clock

_STEADY_SAMPLE = 6
"""A bad side that fails this many times in a row is taken to fail always."""
_USUAL_SAMPLE = 12
"""The runs that give a rough rate for a fault that comes and goes."""
_LARGEST_SAMPLE = 60
"""The runs that are spent waiting for a rare fault to come twice."""
_SAMPLE_SECONDS = 20.0
"""After this long, a smaller sample will do."""


class CannotError(Exception):
    """This part of the evidence cannot be had. The message says why."""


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

    def shows(self, run: Observation) -> bool:
        """Return whether the run shows the symptom."""
        # Learning the pattern takes runs, which an exact match does not need.
        if FailurePattern(self.symptom.signature).matches(run.symptom.signature):
            return True
        return self._pattern.matches(run.symptom.signature)

    @cached_property
    def _pattern(self) -> FailurePattern:
        at_bad = [run.symptom.signature for run in self._sample]
        return learn_pattern(self.symptom.signature, at_bad)

    @cached_property
    def _sample(self) -> list[Observation]:
        """Runs of the bad side, which show how often it fails and whether its message varies."""
        runs = [self.run(self.bad)]
        while not self._is_a_full_sample(runs):
            runs.append(self.run(self.bad))
        return runs

    def _is_a_full_sample(self, runs: list[Observation]) -> bool:
        failures = sum(similar(self.symptom.signature, run.symptom.signature) for run in runs)
        took_long = sum(run.seconds for run in runs) > _SAMPLE_SECONDS
        if len(runs) >= _LARGEST_SAMPLE:
            return True
        if failures == len(runs) and len(runs) >= _STEADY_SAMPLE:
            return True
        if failures >= 2:
            return took_long or len(runs) >= _USUAL_SAMPLE
        return failures == 0 and took_long and len(runs) >= _USUAL_SAMPLE

    @cached_property
    def enough(self) -> int:
        """The number of passes that show the fault to be gone. Raises CannotError."""
        if self.symptom.kind in (Kind.BUILD_FAILED, Kind.SLOW):
            return 1
        failures = sum(map(self.shows, self._sample))
        if not failures:
            raise CannotError(
                f"the bad side no longer shows the symptom, in {len(self._sample)} runs"
            )
        return runs_to_rule_out(failures, len(self._sample), self.confidence)

    def verdict(
        self, side: str, variation: Variation = AS_WRITTEN
    ) -> tuple[bool | None, Observation]:
        """Return whether the side has the fault, and the run that says so.

        The answer is None if something else goes wrong.
        """
        if self.symptom.kind is Kind.SLOW:
            return self._slow(side, variation)
        passes: list[Observation] = []
        for _ in range(self.enough):
            run = self.run(side, variation)
            if self.shows(run):
                return True, run
            if self.symptom.kind is Kind.BUILD_FAILED and run.symptom.kind is not Kind.BUILD_FAILED:
                return False, run
            if not run.symptom.passed:
                return None, run
            passes.append(run)
        return False, passes[0]

    def _slow(self, side: str, variation: Variation) -> tuple[bool | None, Observation]:
        """Run the side in turns with the good and the bad one, to see whose level it has."""
        assert self.good and self.probe.spec.metric
        placement = place_between(
            partial(self.run, self.good),
            partial(self.run, side, variation),
            partial(self.run, self.bad),
            self.probe.spec.metric.better,
        )
        if placement.unmeasured:
            return None, placement.unmeasured
        run = placement.runs[-1]
        if placement.slow is None:
            between = Symptom(Kind.CANNOT_TELL, "its level is between the two")
            return None, replace(run, symptom=between)
        return placement.slow, run
