"""Say whether OpenCL's specification allows two drivers to differ as they did on a kernel."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisector.comparing.distance import Distance
from bisector.kernels.program import Kernel
from bisector.kernels.signature import calls_in, types_in

_ULP_BOUNDS = {
    2: "cbrt rsqrt log1p",
    3: "sqrt exp exp2 exp10 expm1 log log2 log10",
    4: "sin cos sincos sinpi cospi asin acos sinh cosh asinh acosh hypot",
    5: "tan tanh atan atanh asinpi acospi atanpi",
    6: "tanpi atan2 atan2pi",
    16: "pow pown powr rootn erf erfc tgamma",
}
"""How many ULPs each function may be off in single precision, in the full profile."""
_DIVISION_ULPS = 2.5
_ESTIMATED = "cos|divide|exp|exp2|exp10|log|log2|log10|powr|recip|rsqrt|sin|sqrt|tan"
_NATIVE = re.compile(f"native_(?:{_ESTIMATED})")
_HALF = re.compile(f"half_(?:{_ESTIMATED})|fast_(?:distance|length|normalize)")
_RELAXING_OPTIONS = (
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-mad-enable",
    "-cl-finite-math-only",
    "-cl-no-signed-zeros",
    "-cl-denorms-are-zero",
)
_ROUNDING_SCALE = 1e-4
"""A share of the value. Some hundreds of roundings in single precision can add up to this."""
_ESTIMATE_SCALE = 2e-3
"""`half_` functions may be 8192 ULP off, which is about half of this."""
_CONTRACTION_OFF = re.compile(r"FP_CONTRACT\s+OFF")


@dataclass(frozen=True)
class Allowance:
    """A judgement from the kernel's text and the size of the difference. It proves nothing."""

    allowed: Literal["likely", "possibly", "no"]
    reasons: tuple[str, ...]

    def __str__(self) -> str:
        verdict = {
            "likely": "The specification most likely allows this difference",
            "possibly": "The specification may allow this difference",
            "no": "The specification does not allow this difference, unless the kernel is at fault",
        }[self.allowed]
        return f"{verdict}: {'; '.join(self.reasons)}."


def allowance(path: Path, kernel: Kernel, options: str, distance: Distance) -> Allowance:
    """Judge a difference of this size in the outputs of a kernel from the file `path`."""
    code, calls = kernel.code, calls_in(kernel)
    source = path.read_text(errors="replace")
    types = set(re.findall(r"\w+", " ".join(types_in(path, options, kernel))))
    if not types & {"float", "double", "half"}:
        return Allowance("no", ("the kernel computes with integers alone, which are exact",))
    size = "integers are off by one at most"
    if distance.ulps is not None:
        size = (
            f"the worst error is {distance.relative:.2g} of its value, or {distance.ulps:.3g} ULP"
        )
    elif distance.relative > _ROUNDING_SCALE:
        size = "integers are off by more than a rounding"

    unbounded = [
        f"the accuracy of {name} is up to the driver"
        for name in sorted(calls)
        if _NATIVE.fullmatch(name)
    ]
    unbounded += [
        f"{option} relaxes the rules" for option in _RELAXING_OPTIONS[:2] if option in options
    ]
    estimates = [f"{name} may be 8192 ULP off" for name in sorted(calls) if _HALF.fullmatch(name)]
    if "half" in types:
        estimates.append("half precision has only 11 bits")
    rounding = [
        f"{name} may be {ulps} ULP off"
        for ulps, names in _ULP_BOUNDS.items()
        for name in names.split()
        if name in calls
    ]
    if re.search(r" /=? ", code):
        rounding.append(f"a division may be {_DIVISION_ULPS} ULP off")
    if "mad" in calls:
        rounding.append("mad may round once or twice")
    if re.search(r" \*=? ", code) and not _CONTRACTION_OFF.search(source):
        rounding.append("a multiplication and an addition may be contracted into one")
    if "read_imagef" in calls:
        rounding.append("reading an image may convert and filter with less precision")
    rounding += [f"{each} relaxes the rules" for each in _RELAXING_OPTIONS[2:] if each in options]

    freedoms = (*unbounded, *estimates, *rounding)
    scale = _ESTIMATE_SCALE if unbounded or estimates else _ROUNDING_SCALE
    if freedoms and distance.relative <= scale:
        return Allowance("likely", (size, *freedoms))
    if unbounded:
        return Allowance("possibly", (size, *unbounded))
    if freedoms:
        beyond = f"that is far more than follows from this: {', '.join(freedoms)}"
        return Allowance("no", (size, beyond))
    return Allowance("no", (size, "every operation in the kernel must be rounded correctly"))
