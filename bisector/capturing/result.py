"""How a capture ended, as JSON and as text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from bisector.capturing.replay import Difference
from bisector.model import Symptom
from bisector.result import RESULT_FORMAT
from bisector.text import counted, plain

PRIVATE = "The probe holds the application's source and data. Look at it before you share it."


@dataclass(frozen=True)
class Capture:
    """What two recordings of an application, and the replays of its launches, have shown."""

    status: Literal["found", "same", "inconclusive"]
    reason: str
    launches: int
    """How many the application made on the bad side."""
    application_runs: int
    application: dict[str, Symptom]
    """The application's own outcome on the `good` and the `bad` side."""
    found: Difference | None = None
    others: tuple[Difference, ...] = ()
    """The other launches that differ, the one that is furthest off first."""
    divergence: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def probe(self) -> Path | None:
        return self.found.folder / "probe.yaml" if self.found else None

    def to_json(self) -> dict[str, Any]:
        found = self.found
        allowance = None
        if found and found.allowance:
            allowance = {
                "allowed": found.allowance.allowed,
                "reasons": list(found.allowance.reasons),
            }
        return {
            "format": RESULT_FORMAT,
            "status": self.status,
            "reason": self.reason,
            "launch": _launch_json(found) if found and found.index is not None else None,
            "symptom": found.symptom.to_json() if found else None,
            "probe": str(self.probe) if found else None,
            "specification": allowance,
            "others": [_launch_json(each) for each in self.others],
            "divergence": list(self.divergence),
            "launches": self.launches,
            "application": {side: each.to_json() for side, each in self.application.items()},
            "application_runs": self.application_runs,
            "notes": self.remarks,
        }

    @property
    def remarks(self) -> list[str]:
        """List what a reader should know besides the launch and its symptom."""
        if self.found is None:
            return list(self.notes)
        allowance = [str(self.found.allowance)] if self.found.allowance else []
        return [*allowance, *self.found.notes, *self.notes, PRIVATE]


def _launch_json(difference: Difference) -> dict[str, Any]:
    return {
        "index": difference.index,
        "kernel": difference.kernel,
        "distance": difference.distance,
        "symptom": difference.symptom.to_json(),
    }


def describe_capture(capture: Capture) -> str:
    title = {"found": "Found", "same": "The same", "inconclusive": "Inconclusive"}[capture.status]
    lines = [f"{title}: {capture.reason}."]
    if capture.found:
        lines += ["", f"Symptom: {capture.found.symptom}", f"Probe: {capture.probe}"]
    if capture.others:
        lines += ["", "Other launches that differ:"]
        lines += [f"  {each.index} {each.kernel}: {each.symptom}" for each in capture.others]
    if capture.divergence:
        lines += ["", "The application's own calls differ:"]
        lines += [f"  {line}" for line in capture.divergence]
    if capture.remarks:
        lines += ["", *capture.remarks]
    lines += ["", *(f"On the {side} side: {each}" for side, each in capture.application.items())]
    lines.append(f"{counted(capture.application_runs, 'run')} of the application.")
    return plain("\n".join(lines))
