"""Measure how far the outputs of one launch are apart on two drivers."""

from dataclasses import dataclass

import numpy as np

from bisector.comparing.numbers import Array, ulp_error

_PIECE = 1 << 20
_TYPES = {2: "half", 4: "float", 8: "double"}
ROUNDING = 1e-6
"""The distance of a pixel's value that is off by one, which another rounding explains."""
_LEAST_FOR_A_WIDE_INTEGER = 1e-3
"""Counts and indices are not rounded, so any difference in one is a real one."""


@dataclass(frozen=True)
class Distance:
    """The worst of the elements that differ."""

    relative: float = 0.0
    """From 0 to 1: the error as a share of the value, or of a usual value if that is larger."""
    ulps: float | None = None
    """None for integers."""
    usual: float = 0.0
    """The median size of the expected values."""
    gap: float = 0.0
    """The largest plain difference."""
    flushed: str | None = None
    """The type, if all that differs is that denormal numbers have become zeros."""


def distance(actual: Array, expected: Array) -> Distance:
    actual, expected = actual.reshape(-1), expected.reshape(-1)
    is_float = actual.dtype.kind == "f"
    worst_gap = worst_share = worst_ulps = 0.0
    only_flushed = is_float
    with np.errstate(all="ignore"):
        sample = abs(expected[:: len(expected) // _PIECE + 1].astype(np.float64))
        sample = sample[np.isfinite(sample) & (sample > 0)]
        usual = float(np.median(sample)) if len(sample) else 0.0
        for start in range(0, len(actual), _PIECE):
            got, wanted = actual[start : start + _PIECE], expected[start : start + _PIECE]
            differs = (got != wanted) & ((got == got) | (wanted == wanted))
            if not differs.any():
                continue
            got, wanted = got[differs], wanted[differs]
            gaps = abs(got.astype(np.float64) - wanted.astype(np.float64))
            shares = gaps / np.maximum(abs(wanted.astype(np.float64)), usual)
            worst_gap = max(worst_gap, float(np.nan_to_num(gaps, nan=np.inf).max()))
            worst_share = max(worst_share, float(np.nan_to_num(shares, nan=1).max()), 1e-300)
            if is_float:
                is_tiny = np.maximum(abs(got), abs(wanted)) < np.finfo(got.dtype).tiny
                only_flushed &= bool((is_tiny & ((got == 0) | (wanted == 0))).all())
                ulps = np.nan_to_num(ulp_error(got, wanted), nan=np.inf, posinf=np.inf)
                worst_ulps = max(worst_ulps, float(ulps.max()))
    relative = min(worst_share, 1.0)
    if not relative:
        return Distance(0.0, 0.0 if is_float else None, usual)
    if is_float:
        flushed = _TYPES[actual.dtype.itemsize] if only_flushed else None
        return Distance(relative, worst_ulps, usual, worst_gap, flushed)
    if actual.dtype.itemsize <= 2 and worst_gap == 1:
        return Distance(ROUNDING, None, usual, worst_gap)
    return Distance(max(relative, _LEAST_FOR_A_WIDE_INTEGER), None, usual, worst_gap)
