"""What the worker tells the harness: one JSON object a line."""

import json
from pathlib import Path
from typing import Any

from bisector.model import Kind, Symptom


class Verdict(Exception):
    """Ends the probe with this symptom."""

    def __init__(self, kind: Kind, detail: str, message: str = "", code: str | None = None) -> None:
        super().__init__(detail)
        self.symptom = Symptom(kind, detail, code=code, message=message)


class Events:
    """Unbuffered, so that the last phase is on record when the driver takes the process down."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self.current: str | None = None
        self._facts: dict[str, Any] = {}

    def tell(self, **fields: object) -> None:
        self._file.write(json.dumps(fields, default=str).encode() + b"\n")

    def phase(self, name: str) -> None:
        self.current = name
        self.tell(phase=name)

    def note(self, facts: dict[str, Any]) -> None:
        self._facts |= facts
        self.tell(facts=self._facts)
