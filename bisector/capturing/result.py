"""How a capture ended. The fields are the keys of `--json` and of a stored `capture.json`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from bisector.comparing.allowance import Allowance
from bisector.model import Symptom
from bisector.records import Record
from bisector.result import RESULT_FORMAT
from bisector.text import counted, plain

Ending = Literal["found", "same", "inconclusive"]


@dataclass(frozen=True)
class WrongLaunch:
    """A launch whose replay fails on the bad side and passes on the good one."""

    index: int | None
    kernel: str | None
    distance: float
    symptom: Symptom


@dataclass(frozen=True, kw_only=True)
class Capture(Record):
    """What two recordings of an application, and the replays of its launches, have shown."""

    format: int = RESULT_FORMAT
    status: Ending
    reason: str
    launch: WrongLaunch | None = None
    """It is also None if a build is at fault."""
    symptom: Symptom | None = None
    probe: Path | None = None
    specification: Allowance | None = None
    others: tuple[WrongLaunch, ...] = ()
    """The other launches that differ, the one that is furthest off first."""
    divergence: tuple[str, ...] = ()
    launches: int
    """How many the application made on the bad side."""
    compared: int | None = None
    not_compared: dict[str, int] = field(default_factory=dict)
    """How many launches were not, for each reason."""
    next_command: str | None = None
    application: dict[str, Symptom]
    """The application's own outcome on the `good` and the `bad` side."""
    application_runs: int
    notes: tuple[str, ...] = ()


def describe_capture(capture: Capture) -> str:
    title = {"found": "Found", "same": "The same", "inconclusive": "Inconclusive"}[capture.status]
    lines = [f"{title}: {capture.reason}."]
    if capture.probe:
        lines += ["", f"Symptom: {capture.symptom}", f"Probe: {capture.probe}"]
    if capture.others:
        lines += ["", "Other launches that differ:"]
        lines += [f"  {each.index} {each.kernel}: {each.symptom}" for each in capture.others]
    if capture.divergence:
        lines += ["", "The application's own calls differ:"]
        lines += [f"  {line}" for line in capture.divergence]
    if capture.notes:
        lines += ["", *capture.notes]
    lines.append("")
    for side, outcome in capture.application.items():
        lines.append(f"The application's own outcome on the {side} side: {outcome}")
    runs = counted(capture.application_runs, "run")
    lines.append(f"{capture.compared} of {capture.launches} launches were compared, in {runs}.")
    if capture.next_command:
        lines += ["", "Go on with:", f"  {capture.next_command}"]
    return plain("\n".join(lines))
