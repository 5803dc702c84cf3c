"""Compare the file that a command wrote with a reference, number by number."""

import codecs
import re
from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bisector.comparing.numbers import Array, Mismatch, Tolerance, compare
from bisector.comparing.reference import Reference
from bisector.errors import InputError
from bisector.model import Kind, Symptom
from bisector.probe_plan import ProbePlan
from bisector.probing.judge import PASSED

# A baseline stores the two parts of an output under these names.
NUMBERS = "output"
TEXT = "output's text"

_PIECE_BYTES = 1 << 18
"""Text is read a piece at a time, because splitting it takes many times its size in memory."""
_NUMBER = re.compile(
    rb"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?(?![\w.]*\d|x)|(?:nan|inf(?:inity)?)\b)",
    re.IGNORECASE,
)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_UP_TO_LAST_SEPARATOR = re.compile(rb".*[\s,;]", re.DOTALL)


def judge_output(
    plan: ProbePlan, path: Path, against: Reference | None, record: Reference | None
) -> Symptom:
    """Compare the file with the probe's own reference, or else with `against`."""
    try:
        parts = read_output(path, plan.get("format"))
    except (OSError, ValueError, EOFError):
        detail = f"the command left no readable {path.name} in $OUTPUT_DIR"
        return Symptom(Kind.FAILED, detail, message="no output")
    if record:
        for name, values in parts.items():
            record.save(name, values)
    expected = _expected_parts(plan, against)
    for name, actual in parts.items():
        if name in expected and (mismatch := _mismatch(plan, name, actual, expected[name])):
            detail = f"{path.name}: {mismatch.detail}"
            return Symptom(Kind.WRONG_RESULT, detail, message=mismatch.category)
    return PASSED


def read_output(path: Path, number_format: str | None) -> dict[str, Array]:
    """Read the numbers in an `.npy` file, in raw bytes or in text, and the text between them."""
    if path.suffix == ".npy":
        values = np.ascontiguousarray(np.load(path, mmap_mode="r")).reshape(-1)
        # A complex number is compared as two reals, and what is not a number as bytes.
        is_numeric = values.dtype.kind in "iufc"
        return {NUMBERS: values.view(values.real.dtype.str if is_numeric else "u1")}
    if number_format or any(_BINARY.search(piece) for piece in _pieces(path)):
        return {NUMBERS: np.frombuffer(path.read_bytes(), number_format or "u1")}
    return _read_text(path)


def _read_text(path: Path) -> dict[str, Array]:
    """Split text into its numbers and the rest, in which all spacing becomes single spaces."""
    numbers = array("d")
    text = bytearray()
    space_is_due = False
    for index, piece in enumerate(_pieces_with_whole_numbers(path)):
        if index == 0:
            piece = piece.removeprefix(codecs.BOM_UTF8)
        numbers.extend(map(float, _NUMBER.findall(piece)))
        rest = _NUMBER.sub(b" ", piece)
        if words := rest.split():
            if text and (space_is_due or rest[:1].isspace()):
                text += b" "
            text += b" ".join(words)
        space_is_due = rest[-1:].isspace()
    return {NUMBERS: np.frombuffer(numbers, "f8"), TEXT: np.frombuffer(text, "u1")}


def _pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, _PIECE_BYTES), b"")


def _pieces_with_whole_numbers(path: Path) -> Iterator[bytes]:
    """Cut the file only after a space, a comma or a semicolon, where no number is affected."""
    pending: list[bytes] = []
    for piece in _pieces(path):
        if head := _UP_TO_LAST_SEPARATOR.match(piece):
            yield b"".join([*pending, head[0]])
            pending = [piece[head.end() :]]
        else:
            pending.append(piece)
    yield b"".join(pending)


def _expected_parts(plan: ProbePlan, against: Reference | None) -> dict[str, Array]:
    if "reference" in plan:
        try:
            return read_output(Path(plan["reference"]), plan.get("format"))
        except ValueError as error:
            raise InputError(f"{plan['reference']}: {error}; check `output.type`") from None
    if against is None:
        return {}
    stored = {name: against.load(name) for name in (NUMBERS, TEXT)}
    return {name: values for name, values in stored.items() if values is not None}


def _mismatch(plan: ProbePlan, name: str, actual: Array, expected: Array) -> Mismatch | None:
    if name == TEXT:
        if np.array_equal(actual, expected):
            return None
        return Mismatch("wrong value", "the text between its numbers differs")
    if actual.size != expected.size:
        return Mismatch("wrong value", f"{actual.size} numbers, and not {expected.size}")
    return compare(actual, expected, Tolerance(**plan["compare"]))
