"""The circumstances of one run of a probe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.probe_plan import ProbePlan
from bisector.probing.isolation import Driver
from bisector.process import Limits
from bisector.recipe.probe_schema import IrSpec


@dataclass(frozen=True)
class Attempt:
    """The driver that a probe runs on, its limits, and what else is asked of this run."""

    driver: Driver
    limits: Limits
    log: Path
    against: Reference | None = None
    """The outputs to compare with."""
    record: Reference | None = None
    """Where to save the outputs."""
    options: str | None = None
    """Build options to add to the probe's."""
    prelude: str = ""
    """Text to put before every kernel's source."""
    dump: IrSpec | None = None
    """Have the driver dump this stage, which comes back as the fact `ir`."""
    unattended: bool = False
    """For a hunt: have the device alone, and note every library that is loaded."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """For the probe's own process in this run, such as a library to load into it."""
    inputs: Sequence[int] | None = None
    """For a bare kernel: the number of the made-up inputs that each launch gets."""
    trials: Sequence[Sequence[int]] | None = None
    """For a bare kernel: the made-up inputs to try for each launch, in place of a plain run."""
    only_the_device: bool = False
    """Do not run the probe, but look for the device, and ask it what it is."""
    plan_changes: ProbePlan | None = None
    """The parts of the plan that are different on this device."""
