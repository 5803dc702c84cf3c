"""Run a probe on a driver that is already installed."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.errors import InputError
from bisector.model import Event, Kind, Observation, Progress
from bisector.probing.against import parse_against
from bisector.probing.prober import Attempt, Prober
from bisector.probing.reference_runner import ReferenceRunner, installed_driver
from bisector.recipe import LimitsSpec, Probe
from bisector.result import Outcome
from bisector.session.limits import limits_for


def probe(
    probe: Probe,
    icd: str | Path,
    *,
    against: str | None = None,
    device: str | None = None,
    repeat: int = 1,
    progress: Progress | None = None,
) -> Outcome:
    """Run a probe on an installed driver, and keep nothing.

    `against` is another driver, or build options that start with `-`, to compare the outputs with.
    """
    if repeat < 1:
        raise InputError("--repeat takes a whole number of 1 or more")
    reference = parse_against(against, probe)
    driver = installed_driver(icd, {"RECIPE_DIR": str(probe.directory)}, device)
    runs: list[Observation] = []
    with TemporaryDirectory(prefix="bisect-driver-") as name:
        scratch = Path(name).resolve()
        reference_runner = ReferenceRunner(
            Prober(probe, scratch / "run", {}),
            scratch / "references",
            LimitsSpec().first_timeout,
            reference,
        )
        for number in range(1, repeat + 1):
            if progress:
                progress(Event("doing", f"run {number} of {repeat}"))
            slowest = max((run.seconds for run in runs if run.symptom.passed), default=None)
            first_hang = all(run.symptom.kind is not Kind.HANG for run in runs)
            limits = limits_for(probe, LimitsSpec(), slowest, backtrace=first_hang)
            run = reference_runner.run(Attempt(driver, limits, Path(os.devnull)))
            runs.append(replace(run, log=None))
    return Outcome(tuple(runs), notes=_differing_facts(runs[0], reference_runner.last))


def _differing_facts(run: Observation, reference: Observation | None) -> tuple[str, ...]:
    """Describe each fact that the probe noted differently on the driver and on the reference."""
    if reference is None:
        return ()
    return tuple(
        f"{key} is {run.facts[key]} here and {reference.facts[key]} on the reference"
        for key in sorted(run.facts.keys() & reference.facts.keys())
        if run.facts[key] != reference.facts[key]
    )
