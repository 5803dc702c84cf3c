"""Compare numbers with a reference, a piece at a time, and say how they differ."""

from dataclasses import dataclass
from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

POISON = 0xA5
"""Every byte of an output, and of a guard zone, before the kernel runs."""
_PIECE, _STRETCHES = 1 << 20, 200

Array = NDArray[Any]


@dataclass(frozen=True)
class Tolerance:
    """Floats match if they are within any of the three. NaN matches NaN, and nothing else."""

    ulps: float = 0
    abs: float = 0
    rel: float = 0
    signed_zeros: bool | None = None
    flush_denormals: bool = False


@dataclass(frozen=True)
class Mismatch:
    """`category` is the same for every showing of one fault; `detail` is for people."""

    category: str
    detail: str
    size: int = 0
    shares: tuple[float, ...] = ()
    """For equal stretches of the `size` elements, how much of each is wrong."""


def poison_of(dtype: np.dtype[Any]) -> Any:
    return np.full(dtype.itemsize, POISON, np.uint8).view(dtype)[0]


def ulp_error(actual: Array, expected: Array) -> Array:
    """In units of the last place of `actual`'s type, at the exact value."""
    info = np.finfo(actual.dtype)
    wide: Any = np.longdouble if actual.dtype.itemsize == 8 else np.float64
    exact: Array = expected.astype(wide)
    exponent = np.where(exact == 0, info.minexp, np.maximum(np.frexp(exact)[1] - 1, info.minexp))
    error: Array = abs(actual.astype(wide) - exact) / np.ldexp(wide(1), exponent - info.nmant)
    return error


def _wrong(actual: Array, expected: Array, tolerance: Tolerance) -> NDArray[np.intp]:
    """The indices that do not match."""
    rounded = expected.astype(actual.dtype, copy=False)
    if actual.dtype.kind != "f":
        suspect = np.flatnonzero(actual != rounded)
    else:
        bits = f"u{actual.dtype.itemsize}"
        suspect = np.flatnonzero(actual.view(bits) != rounded.view(bits))
    got, exact, near = actual[suspect], expected[suspect], rounded[suspect]
    fine = np.zeros(len(suspect), dtype=bool)
    if tolerance.abs or tolerance.rel:
        gap = abs(got.astype(np.longdouble) - exact)
        fine |= np.isfinite(gap) & ((gap <= tolerance.abs) | (gap <= tolerance.rel * abs(exact)))
    if actual.dtype.kind == "f":
        if tolerance.ulps:
            fine |= ulp_error(got, exact) <= tolerance.ulps
        signed = tolerance.signed_zeros
        if signed is None:
            signed = not (tolerance.ulps or tolerance.abs or tolerance.rel)
        fine = np.where((got == 0) & (exact == 0), not signed, fine)
        fine |= np.isnan(got) & np.isnan(near)
        if tolerance.flush_denormals:
            tiny = np.finfo(actual.dtype).tiny
            small = (abs(got) < tiny) & (abs(exact) < tiny)
            fine |= small & ((got == 0) != (exact == 0))
    # As a float the poison is nearly zero, and no tolerance may take it for a result.
    fine &= got != poison_of(got.dtype)
    return suspect[~fine]


class _Findings:
    """What the wrong elements have in common, gathered over the pieces."""

    def __init__(self) -> None:
        self.count = self.stride = self.poisoned = 0
        self.first = self.last = self.worst = -1
        self.error = -1.0
        self.constant = True
        self._value = b""

    def add(self, start: int, wrong: NDArray[np.intp], got: Array, exact: Array) -> None:
        if not self.count:
            self.first, self._value = start + int(wrong[0]), got[:1].tobytes()
        self.count += len(wrong)
        self.last = start + int(wrong[-1])
        if self.stride != 1:
            self.stride = gcd(self.stride, int(np.gcd.reduce(wrong + start - self.first)))
        bits = got.view(f"u{got.dtype.itemsize}")
        self.constant &= bool((bits == np.frombuffer(self._value, bits.dtype)).all())
        self.poisoned += int(np.count_nonzero(bits == poison_of(bits.dtype)))
        floats = got.dtype.kind == "f"
        errors = ulp_error(got, exact) if floats else abs(got.astype(np.float64) - exact)
        errors[np.isnan(errors)] = np.inf
        if errors[worst := errors.argmax()] > self.error:
            self.error, self.worst = float(errors[worst]), start + int(wrong[worst])

    def pattern(self, size: int, value: object) -> str:
        regular = self.count > 1 and self.count == (self.last - self.first) // self.stride + 1
        which = "every wrong element"
        if regular and self.stride > 1 and self.count > 3:
            which = f"one element in every {self.stride} from {self.first} to {self.last}"
        elif regular and self.stride == 1:
            end = "on" if self.last == size - 1 else f"to {self.last}"
            which = f"every element from {self.first} {end}"
        if self.poisoned == self.count:
            return f"; {which} was never written"
        if self.constant and self.count > 1:
            return f"; {which} is {value}"
        return "" if which == "every wrong element" else f"; {which} is wrong"


def compare(
    actual: Array, expected: Array, tolerance: Tolerance, *, start: int = 0
) -> Mismatch | None:
    """`expected` may be more precise than `actual`, or one number. Indices begin at `start`."""
    actual, expected = actual.reshape(-1), np.asarray(expected).reshape(-1)
    if expected.size == 1:
        expected = np.broadcast_to(expected, actual.shape)
    if actual.size != expected.size:
        return Mismatch("wrong size", f"{actual.size} elements, where {expected.size} are expected")
    found, stretches = _Findings(), min(max(actual.size, 1), _STRETCHES)
    counts = np.zeros(stretches)
    with np.errstate(all="ignore"):
        for at in range(0, actual.size, _PIECE):
            got, exact = actual[at : at + _PIECE], expected[at : at + _PIECE]
            if len(wrong := _wrong(got, exact, tolerance)):
                found.add(start + at, wrong, got[wrong], exact[wrong])
                counts += np.bincount((at + wrong) * stretches // actual.size, minlength=stretches)
        if not found.count:
            return None

        def element(index: int) -> str:
            wanted = expected[index - start].astype(actual.dtype)
            return f"[{index}] is {actual[index - start]!s}, expected {wanted!s}"

        detail = f"{found.count} of {actual.size} elements differ; first {element(found.first)}"
        if found.poisoned < found.count:
            unit = " ULP" if actual.dtype.kind == "f" else ""
            worst = element(found.worst) if found.worst != found.first else f"[{found.worst}]"
            detail += f"; worst {worst} (off by {found.error:.4g}{unit})"
    detail += found.pattern(start + actual.size, str(actual[found.first - start]))
    shares = np.minimum(np.ceil(100 * counts * stretches / actual.size) / 100, 1).tolist()
    if found.poisoned < found.count:
        return Mismatch("wrong value", detail, actual.size, tuple(shares))
    category = "never ran" if found.count == actual.size else "partly ran"
    return Mismatch(category, f"{category}: {detail}", actual.size, tuple(shares))
