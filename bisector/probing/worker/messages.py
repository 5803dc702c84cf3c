"""What the harness and the worker tell each other. Both directions are JSON."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict, Unpack

from bisector.model import Kind, Symptom, WrongOutput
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
    versions: dict[str, str]
    about: Json
    facts: Json
    metric: float
    wrong: WrongOutput
    symptom: Json
    """The fields of the run's `Symptom`. It is missing if the worker did not finish."""


class ProbeEnded(Exception):
    """The early end of a probe, with its symptom."""

    def __init__(self, kind: Kind, detail: str, message: str = "", code: str | None = None) -> None:
        super().__init__(detail)
        self.symptom = Symptom(kind, detail, code=code, message=message)


class Events:
    """The file of events, one JSON object a line.

    It is unbuffered, so that the last phase is on record when the driver crashes the process.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self.current_phase: str | None = None
        self._facts: Json = {}

    def tell(self, **fields: Unpack[WorkerReport]) -> None:
        self._file.write(json.dumps(fields, default=str).encode() + b"\n")

    def phase(self, name: str) -> None:
        self.current_phase = name
        self.tell(phase=name)

    def note(self, facts: Mapping[str, object]) -> None:
        self._facts.update(facts)
        self.tell(facts=self._facts)


OWN_PROGRAMS = "Building the probe's programs."
"""What a driver prints before this line is about the kernels that it builds for itself."""
