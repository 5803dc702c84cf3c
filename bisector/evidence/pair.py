"""A side that works and a side that fails: two builds, two installed drivers, or two options."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bisector.model import Kind, Observation, Progress, Symptom
from bisector.probing.prober import Attempt, Runner
from bisector.probing.reference import Reference
from bisector.recipe import Probe
from bisector.recipe.schema import DriverSpec, IrSpec
from bisector.search.tally import runs_to_rule_out
from bisector.session.options import Clock
from bisector.storage import empty

_CALIBRATION, _CALIBRATION_SECONDS = 12, 20.0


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
    """`good` is None where nothing is known to work. Nothing that it runs is written down."""

    probe: Probe
    good: str | None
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
        """A run of the probe itself, against whatever it is usually compared with."""

    def check_time(self) -> None:
        if self.clock.out_of_time:
            raise CannotError("the budget ran out")

    def run(self, side: str, variation: Variation = AS_WRITTEN) -> Observation:
        self.check_time()
        return self.judged(self.varied(side, variation))

    def varied(self, side: str, variation: Variation) -> Attempt:
        attempt = self.attempt(side)
        driver = replace(attempt.driver, env={**attempt.driver.env, **variation.env})
        options = f"{attempt.options or ''} {variation.options}".strip() or None
        limits = replace(attempt.limits, backtrace=False)
        fields = {"prelude": variation.prelude, "dump": variation.dump}
        return replace(attempt, driver=driver, options=options, limits=limits, **fields)  # type: ignore[arg-type]

    def outputs(self, probe: Probe) -> tuple[Observation, Reference]:
        """Run another probe on the good side, and keep its outputs."""
        assert self.good
        reference = Reference(empty(self.scratch / "outputs"))
        return self.runner(probe).run(replace(self.attempt(self.good), record=reference)), reference

    def shows(self, run: Observation) -> bool:
        """Where the message differs from run to run, it is no part of the match."""
        ours, theirs = run.symptom.signature, self.symptom.signature
        return ours == theirs or (self._varies and ours[:3] == theirs[:3])

    @cached_property
    def _sample(self) -> list[Observation]:
        """Runs of the bad side, for how often and how alike it fails."""
        runs: list[Observation] = []
        while len(runs) < 5 * _CALIBRATION:
            runs.append(self.run(self.bad))
            failures = sum(run.symptom.signature[:3] == self.symptom.signature[:3] for run in runs)
            slow = sum(run.seconds for run in runs) > _CALIBRATION_SECONDS
            if failures == len(runs) >= _CALIBRATION // 2 or (
                failures >= 2 and (slow or len(runs) >= _CALIBRATION)
            ):
                break
            if slow and not failures and len(runs) >= _CALIBRATION:
                break
        return runs

    @cached_property
    def _varies(self) -> bool:
        kind = self.symptom.signature[:3]
        return (
            len({r.symptom.signature for r in self._sample if r.symptom.signature[:3] == kind}) > 2
        )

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
        """Whether it has the fault, or None if something else happens; and the run that says so."""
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
        """It takes turns with both sides, until it is clearly at the level of one."""
        from bisector.search.levels import Levels

        assert self.good and self.probe.spec.metric
        runs: list[list[Observation]] = [[], [], []]
        for turn in range(1, 31):
            for n, (who, how) in enumerate(
                [(self.good, AS_WRITTEN), (side, variation), (self.bad, AS_WRITTEN)]
            ):
                runs[n].append(run := self.run(who, how))
                if run.metric is None or not run.symptom.passed:
                    return None, run
            if turn >= 4:
                levels = Levels(runs, self.probe.spec.metric.better)
                lost, spared = levels.difference(0, 1), levels.difference(1, 2)
                if abs(lost.value - spared.value) > 2 * lost.margin:
                    return lost.value > spared.value, runs[1][-1]
        return None, replace(run, symptom=Symptom(Kind.CANNOT_TELL, "its level is between the two"))
