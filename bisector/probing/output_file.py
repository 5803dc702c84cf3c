"""Compare the file that a command wrote with a reference, number by number."""

import re
from pathlib import Path

import numpy as np

from bisector.model import Kind, Symptom
from bisector.probing.compare import Array, Mismatch, Tolerance, compare
from bisector.probing.judge import PASSED
from bisector.probing.reference import Reference
from bisector.recipe import Probe

_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|(?:nan|inf(?:inity)?)\b)", re.IGNORECASE
)
NAME = "output"


def _read(path: Path, form: str | None) -> Array:
    """The numbers in an `.npy` file, in raw bytes of a given type, or in text."""
    if path.suffix == ".npy":
        return np.asarray(np.load(path, mmap_mode="r"))
    if form:
        return np.fromfile(path, dtype=form)
    numbers = _NUMBER.findall(path.read_text(encoding="utf-8-sig", errors="replace"))
    if numbers:
        return np.array(numbers, dtype=np.float64)
    return np.fromfile(path, dtype=np.uint8)


def judge_output(
    probe: Probe, path: Path, against: Reference | None, record: Reference | None
) -> Symptom:
    form = probe.plan.get("format")
    try:
        actual = _read(path, form)
    except (OSError, ValueError, EOFError):
        detail = f"the command left no readable {path.name} in $OUTPUT_DIR"
        return Symptom(Kind.FAILED, detail, message="no output")
    if record:
        record.save(NAME, actual)
    expected = against.load(NAME) if against else None
    if "reference" in probe.plan:
        expected = _read(Path(probe.plan["reference"]), form)
    if expected is None:
        return PASSED
    mismatch = compare(actual, expected, Tolerance(**probe.plan["compare"]))
    if actual.size != expected.size:
        mismatch = Mismatch("wrong size", f"{actual.size} numbers, and not {expected.size}")
    if mismatch is None:
        return PASSED
    return Symptom(Kind.WRONG_RESULT, f"{path.name}: {mismatch.detail}", message=mismatch.category)
