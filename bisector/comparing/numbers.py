"""Compare numbers with a reference, a piece at a time, and say how they differ."""

from dataclasses import dataclass
from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

POISON = 0xA5
"""Every byte of an output, and of a guard zone, before the kernel runs."""
_PIECE = 1 << 20
"""Elements that are compared at a time, which bounds the memory that it takes."""
_STRETCHES = 200
"""The parts into which a report's picture of the wrong elements divides an output."""
_FEWEST_FOR_A_STRIDE = 4
"""Fewer wrong elements may be evenly spaced by chance."""

Array = NDArray[Any]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Tolerance:
    """How far off a number may be. Within any one bound is enough. NaN matches only NaN."""

    ulps: float = 0
    abs: float = 0
    rel: float = 0
    signed_zeros: bool | None = None
    flush_denormals: bool = False


@dataclass(frozen=True)
class Mismatch:
    """How an output differs from its reference."""

    category: str
    """The same each time that one fault shows."""
    detail: str
    """For people."""
    size: int = 0
    shares: tuple[float, ...] = ()
    """For equal stretches of the `size` elements, how much of each is wrong."""


def poison_of(dtype: np.dtype[Any]) -> Any:
    return np.full(dtype.itemsize, POISON, np.uint8).view(dtype)[0]


def ulp_error(actual: Array, expected: Array) -> Array:
    """Measure each error in units of the last place of `actual`'s type, at the exact value."""
    info = np.finfo(actual.dtype)
    wide: Any = np.longdouble if actual.dtype.itemsize == 8 else np.float64
    exact: Array = expected.astype(wide)
    exponent = np.where(exact == 0, info.minexp, np.maximum(np.frexp(exact)[1] - 1, info.minexp))
    error: Array = abs(actual.astype(wide) - exact) / np.ldexp(wide(1), exponent - info.nmant)
    return error


def _wrong(actual: Array, expected: Array, tolerance: Tolerance) -> tuple[Indices, Array]:
    """Find the elements that do not match. Returns their indices and their errors.

    The error of a float is in ULPs, and that of an integer is the plain difference.
    """
    rounded = expected.astype(actual.dtype, copy=False)
    is_float = actual.dtype.kind == "f"
    if is_float:
        bits = f"u{actual.dtype.itemsize}"
        suspect = np.flatnonzero(actual.view(bits) != rounded.view(bits))
    else:
        suspect = np.flatnonzero(actual != rounded)
    got = actual[suspect]
    exact = expected[suspect]
    errors = ulp_error(got, exact) if is_float else abs(got.astype(np.float64) - exact)

    fine = np.zeros(len(suspect), dtype=bool)
    if tolerance.abs or tolerance.rel:
        gap = abs(got.astype(np.longdouble) - exact)
        fine |= np.isfinite(gap) & ((gap <= tolerance.abs) | (gap <= tolerance.rel * abs(exact)))
    if is_float:
        if tolerance.ulps:
            fine |= errors <= tolerance.ulps
        signed_zeros = tolerance.signed_zeros
        if signed_zeros is None:
            signed_zeros = not (tolerance.ulps or tolerance.abs or tolerance.rel)
        fine[(got == 0) & (exact == 0)] = not signed_zeros
        fine |= np.isnan(got) & np.isnan(rounded[suspect])
        if tolerance.flush_denormals:
            tiny = np.finfo(actual.dtype).tiny
            small = (abs(got) < tiny) & (abs(exact) < tiny)
            fine |= small & ((got == 0) != (exact == 0))
        # As a float the poison is nearly zero, and no tolerance may take it for a result.
        fine &= got != poison_of(got.dtype)
    return suspect[~fine], errors[~fine]


class _WrongElements:
    """What the wrong elements have in common, gathered over the pieces."""

    def __init__(self) -> None:
        self.count = 0
        self.poisoned = 0
        """How many of them were never written."""
        self.first = -1
        self.last = -1
        self.worst = -1
        self.worst_error = -1.0
        self._stride = 0
        """The greatest common divisor of their distances from the first."""
        self._first_value = b""
        self._all_equal = True

    def add(self, indices: Indices, values: Array, errors: Array) -> None:
        if not self.count:
            self.first = int(indices[0])
            self._first_value = values[:1].tobytes()
        self.count += len(indices)
        self.last = int(indices[-1])
        if self._stride != 1:
            self._stride = gcd(self._stride, int(np.gcd.reduce(indices - self.first)))
        bits = values.view(f"u{values.dtype.itemsize}")
        self._all_equal &= bool((bits == np.frombuffer(self._first_value, bits.dtype)).all())
        self.poisoned += int(np.count_nonzero(bits == poison_of(bits.dtype)))
        errors[np.isnan(errors)] = np.inf
        worst = errors.argmax()
        if errors[worst] > self.worst_error:
            self.worst = int(indices[worst])
            self.worst_error = float(errors[worst])

    def pattern(self, end: int, first_value: str) -> str | None:
        """Describe what they share, if anything. `end` is the index after the output's last."""
        places = self._regular_places(end)
        subject = places or "every wrong element"
        if self.poisoned == self.count:
            return f"{subject} was never written"
        if self._all_equal and self.count > 1:
            return f"{subject} is {first_value}"
        return f"{places} is wrong" if places else None

    def _regular_places(self, end: int) -> str | None:
        """Describe where they are, if they are evenly spaced."""
        if self.count < 2 or self.count != (self.last - self.first) // self._stride + 1:
            return None
        if self._stride == 1:
            until = "on" if self.last == end - 1 else f"to {self.last}"
            return f"every element from {self.first} {until}"
        if self.count < _FEWEST_FOR_A_STRIDE:
            return None
        return f"one element in every {self._stride} from {self.first} to {self.last}"


def compare(
    actual: Array, expected: Array, tolerance: Tolerance, *, start: int = 0
) -> Mismatch | None:
    """Say how `actual` differs from `expected`, or return None if it matches.

    `expected` may be more precise than `actual`, or one number for all elements. The indices in
    the description begin at `start`.
    """
    actual = actual.reshape(-1)
    expected = np.asarray(expected).reshape(-1)
    if expected.size == 1:
        expected = np.broadcast_to(expected, actual.shape)
    if actual.size != expected.size:
        return Mismatch("wrong size", f"{actual.size} elements, where {expected.size} are expected")

    wrong = _WrongElements()
    stretches = min(max(actual.size, 1), _STRETCHES)
    counts = np.zeros(stretches)
    with np.errstate(all="ignore"):
        for at in range(0, actual.size, _PIECE):
            piece = slice(at, at + _PIECE)
            in_piece, errors = _wrong(actual[piece], expected[piece], tolerance)
            if len(in_piece):
                indices = at + in_piece
                wrong.add(start + indices, actual[indices], errors)
                counts += np.bincount(indices * stretches // actual.size, minlength=stretches)
        if not wrong.count:
            return None
        detail = _describe(wrong, actual, expected, start)

    # Rounded up to a whole percent, so that a single wrong element still shows.
    percents = np.ceil(100 * counts * stretches / actual.size)
    shares = tuple(np.minimum(percents / 100, 1).tolist())
    if wrong.poisoned < wrong.count:
        return Mismatch("wrong value", detail, actual.size, shares)
    category = "never ran" if wrong.count == actual.size else "partly ran"
    return Mismatch(category, f"{category}: {detail}", actual.size, shares)


def _describe(wrong: _WrongElements, actual: Array, expected: Array, start: int) -> str:
    def element(index: int) -> str:
        wanted = expected[index - start].astype(actual.dtype)
        return f"[{index}] is {actual[index - start]!s}, expected {wanted!s}"

    parts = [f"{wrong.count} of {actual.size} elements differ", f"first {element(wrong.first)}"]
    if wrong.poisoned < wrong.count:
        unit = " ULP" if actual.dtype.kind == "f" else ""
        worst = element(wrong.worst) if wrong.worst != wrong.first else f"[{wrong.worst}]"
        parts.append(f"worst {worst} (off by {wrong.worst_error:.4g}{unit})")
    if pattern := wrong.pattern(start + actual.size, str(actual[wrong.first - start])):
        parts.append(pattern)
    return "; ".join(parts)
