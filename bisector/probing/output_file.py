"""Compare the file that a command wrote with a reference, number by number."""

import codecs
import re
from pathlib import Path

import numpy as np

from bisector.errors import InputError
from bisector.model import Kind, Symptom
from bisector.probing.compare import Array, Mismatch, Tolerance, compare
from bisector.probing.judge import PASSED
from bisector.probing.reference import Reference
from bisector.recipe import Probe

_NUMBER = re.compile(
    rb"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![\w.]*\d|x)|(?:nan|inf(?:inity)?)\b)",
    re.IGNORECASE,
)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
NAMES = ("output", "output's text")


def _read(path: Path, form: str | None) -> dict[str, Array]:
    """The numbers in an `.npy` file, in raw bytes or in text; and the text between them."""
    if path.suffix == ".npy":
        array = np.ascontiguousarray(np.load(path, mmap_mode="r")).reshape(-1)
        form = array.real.dtype.str if array.dtype.kind in "iufc" else "u1"
        return {NAMES[0]: array.view(form)}
    content = path.read_bytes()
    if form or _BINARY.search(content):
        return {NAMES[0]: np.frombuffer(content, form or "u1")}
    content = content.removeprefix(codecs.BOM_UTF8)
    words = b" ".join(_NUMBER.sub(b" ", content).split())
    numbers = np.array([float(number) for number in _NUMBER.findall(content)])
    return dict(zip(NAMES, (numbers, np.frombuffer(words, "u1")), strict=True))


def judge_output(
    probe: Probe, path: Path, against: Reference | None, record: Reference | None
) -> Symptom:
    form = probe.plan.get("format")
    try:
        parts = _read(path, form)
    except (OSError, ValueError, EOFError):
        detail = f"the command left no readable {path.name} in $OUTPUT_DIR"
        return Symptom(Kind.FAILED, detail, message="no output")
    if record:
        for name, array in parts.items():
            record.save(name, array)
    expected = {name: against.load(name) for name in parts} if against else {}
    if "reference" in probe.plan:
        try:
            expected = dict(_read(Path(probe.plan["reference"]), form))
        except ValueError as error:
            raise InputError(f"{probe.plan['reference']}: {error}; check `output.type`") from None
    for name, actual in parts.items():
        wanted = expected.get(name)
        if wanted is not None and (mismatch := _differs(probe, name, actual, wanted)):
            detail = f"{path.name}: {mismatch.detail}"
            return Symptom(Kind.WRONG_RESULT, detail, message=mismatch.category)
    return PASSED


def _differs(probe: Probe, name: str, actual: Array, expected: Array) -> Mismatch | None:
    if name == NAMES[1]:
        same = np.array_equal(actual, expected)
        return None if same else Mismatch("wrong value", "the text between its numbers differs")
    if actual.size != expected.size:
        return Mismatch("wrong value", f"{actual.size} numbers, and not {expected.size}")
    return compare(actual, expected, Tolerance(**probe.plan["compare"]))
