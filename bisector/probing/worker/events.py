"""How the worker reports: events as it goes, and an exception that ends the probe early."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Unpack

from bisector.model import Kind, Symptom
from bisector.probing.worker.messages import WorkerReport
from bisector.records import Json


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
