"""What the harness and the worker tell each other. Both directions are JSON."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from bisector.model import WrongOutput
from bisector.probe_plan import ProbePlan
from bisector.records import Json

JOB_FILE = "job.json"
EVENTS_FILE = "events"

Task = Literal["find device", "run probe", "export data"]


class Job(TypedDict):
    """What the worker is to do, which it reads from `JOB_FILE`."""

    task: Task
    plan: ProbePlan
    library: str
    device: str | None
    """A part of the device's name. Without it, the first device is used."""
    options: str | None
    """Build options to add to the probe's."""
    prelude: str
    """Text to put before every kernel's source."""
    against: str | None
    """The directory of the outputs to compare with."""
    record: str | None
    """The directory to save the outputs in."""
    trials: Sequence[Sequence[int]] | None
    """Made-up inputs to try for each launch, in place of running the probe."""


class WorkerReport(TypedDict, total=False):
    """What the worker has said so far. Each line of `EVENTS_FILE` adds or replaces some keys."""

    phase: str
    device: str
    facts: Json
    metric: float
    wrong: WrongOutput
    symptom: Json
    """The fields of the run's `Symptom`. It is missing if the worker did not finish."""
