"""Run a probe on a driver that is already installed."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from bisector.errors import InputError
from bisector.model import Event, Kind, Observation, Progress, Symptom, median_metric
from bisector.probing.against import Against, BuildOptions, OtherDriver, parse_against
from bisector.probing.attempt import Attempt
from bisector.probing.prober import Prober, Runner
from bisector.probing.reference_runner import ReferenceRunner, installed_driver
from bisector.recipe import LimitsSpec, Probe
from bisector.result import Outcome
from bisector.search.metrics import has_metric, measure_change
from bisector.testing.empty_passes import DRIVER_UNUSED, passed_without_the_driver
from bisector.testing.limits import limits_for
from bisector.text import fingerprint

_NOTICEABLE = 0.05
"""A metric that is worse than the reference's by less than this share still passes."""


class InstalledSides:
    """An installed driver, and the other driver or the build options that it is compared with.

    A side is named as `--icd` or `--against` names it.
    """

    def __init__(
        self,
        probe: Probe,
        icd: str,
        against: Against | None,
        device: str | None,
        scratch: Path,
        env: Mapping[str, str],
    ) -> None:
        self._probe = probe
        self._scratch = scratch
        self._env = env
        variables = {"RECIPE_DIR": str(probe.directory)}
        self._drivers = {icd: installed_driver(icd, variables, device)}
        self._build_options: dict[str, str] = {}
        match against:
            case OtherDriver(side):
                self._drivers.setdefault(side, installed_driver(side, variables, None))
            case BuildOptions(side):
                self._drivers[side] = self._drivers[icd]
                self._build_options[side] = side
        self.reference = ReferenceRunner(
            self.runner(probe), scratch / "references", LimitsSpec().first_timeout, against
        )
        self._slowest_pass: float | None = None
        self._has_hung = False
        (scratch / "logs").mkdir(exist_ok=True)

    def attempt(self, side: str) -> Attempt:
        backtrace = not self._has_hung
        limits = limits_for(self._probe, LimitsSpec(), self._slowest_pass, backtrace=backtrace)
        log = self._scratch / "logs" / f"{os.urandom(4).hex()}.log"
        return Attempt(self._drivers[side], limits, log, options=self._build_options.get(side))

    def runner(self, probe: Probe) -> Runner:
        return Prober(probe, self._scratch / "run", self._env)

    def run(self, attempt: Attempt) -> Observation:
        run = self.reference.run(attempt)
        self._has_hung |= run.symptom.kind is Kind.HANG
        if run.symptom.passed:
            self._slowest_pass = max(run.seconds, self._slowest_pass or 0.0)
        return run


def probe(
    probe: Probe,
    icd: str | Path,
    *,
    against: str | None = None,
    device: str | None = None,
    repeat: int = 1,
    progress: Progress | None = None,
) -> Outcome:
    """Run a probe on an installed driver. Only the log of the first run that fails is kept.

    `against` is another driver, or build options that start with `-`, to compare the outputs with.
    """
    if repeat < 1:
        raise InputError("--repeat takes a whole number of 1 or more")
    reference = parse_against(against, probe)
    runs: list[Observation] = []
    with TemporaryDirectory(prefix="bisect-driver-") as name:
        sides = InstalledSides(probe, str(icd), reference, device, Path(name).resolve(), {})
        for number in range(1, repeat + 1):
            if progress:
                progress(Event("doing", f"run {number} of {repeat}"))
            attempt = sides.attempt(str(icd))
            run = sides.run(attempt)
            first_failure = not run.symptom.passed and all(each.symptom.passed for each in runs)
            runs.append(replace(run, log=_kept(attempt.log, probe, icd) if first_failure else None))
            attempt.log.unlink(missing_ok=True)
        notes = [*runs[0].notes, *_differing_facts(runs[0], sides.reference.last)]
        metric = probe.spec.metric
        if reference and metric and all(map(has_metric, runs)):
            attempt = replace(attempt, log=Path(os.devnull))
            runs, note = _compare_metrics(sides.reference, attempt, runs, metric.better)
            notes.append(note)
    if passed_without_the_driver(probe, runs[0]):
        notes.append(DRIVER_UNUSED)
    return Outcome(tuple(runs), notes=tuple(notes))


def _kept(log: Path, probe: Probe, icd: str | Path) -> str | None:
    """Copy a log to the cache, over the last one of this probe and driver, if that can be done."""
    name = fingerprint(str(probe.directory), probe.name, str(icd))[:8]
    kept = user_cache_path("bisect-driver") / "logs" / f"probe-{name}.log"
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        return str(shutil.copyfile(log, kept))
    except OSError:
        return None


def _compare_metrics(
    runner: ReferenceRunner, attempt: Attempt, runs: list[Observation], better: str
) -> tuple[list[Observation], str]:
    """Run both drivers in turns. Return the runs, as `slow` if the metric is worse, and a note."""
    here, there = list(runs), list[Observation]()

    def on_reference() -> Observation:
        there.append(runner.run_reference(attempt))
        return there[-1]

    def on_driver() -> Observation:
        here.append(runner.run(attempt))
        return here[-1]

    sides = [on_reference, on_driver]
    change = measure_change(sides, baseline=0, old=0, new=1, better=better, threshold=_NOTICEABLE)
    ours, theirs = median_metric(here), median_metric(there)
    if change is None or ours is None or theirs is None:
        return runs, "the reference gave no metric to compare with"
    values = f"the metric is {ours:.6g} here and {theirs:.6g} on the reference"
    if change.moved == "worse":
        slow = Symptom(Kind.SLOW, f"{values} ({change.ratio - 1:+.1%})")
        runs = [replace(run, symptom=slow) for run in runs]
    return runs, values


def _differing_facts(run: Observation, reference: Observation | None) -> tuple[str, ...]:
    """Describe each fact that the probe noted differently on the driver and on the reference."""
    if reference is None:
        return ()
    return tuple(
        f"{key} is {run.facts[key]} here and {reference.facts[key]} on the reference"
        for key in sorted(run.facts.keys() & reference.facts.keys())
        if run.facts[key] != reference.facts[key]
    )
