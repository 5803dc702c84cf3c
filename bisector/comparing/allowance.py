"""Say whether OpenCL's specification allows two drivers to differ as they did on a kernel."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Literal

from bisector.comparing.accuracy import EPSILON, Freedom, freedom_of
from bisector.comparing.distance import Distance
from bisector.kernels.program import Kernel
from bisector.model import DeviceFacts
from bisector.text import sentence

_GROWTH = 800
"""Some hundreds of roundings may add up, and a subtraction may magnify them."""
_MOST_LIKELY = {"float": 4e-3, "double": 4e-3, "half": 0.05}
"""An error that is larger than this share of the value is not taken for a sum of roundings."""
_RELAXED = ("-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations")
_CONTRACTION_OFF = re.compile(r"FP_CONTRACT\s+OFF")
_VERDICTS = {
    "likely": "The specification most likely allows this difference.",
    "possibly": "The specification may allow this difference.",
    "no": "The specification does not allow this difference, unless the kernel is at fault.",
    "unknown": "Whether the specification allows this difference is unknown.",
}


@dataclass(frozen=True)
class Allowance:
    """A judgement from the kernel's text and the size of the difference. It proves nothing."""

    allowed: Literal["likely", "possibly", "no", "unknown"]
    reasons: tuple[str, ...]

    def __str__(self) -> str:
        sentences = (sentence(reason) for reason in self.reasons)
        return " ".join([_VERDICTS[self.allowed], *sentences])


def allowance(
    path: Path, kernel: Kernel, options: str, distance: Distance, devices: Sequence[DeviceFacts]
) -> Allowance:
    """Judge a difference of this size in the outputs of a kernel from the file `path`."""
    from bisector.kernels.signature import operations_in  # A test host has no libclang.

    operations = sorted(operations_in(path, options, kernel, devices[0]))
    if not operations:
        return Allowance("no", ("the kernel computes with integers alone, which are exact",))
    words = options.split()
    if special := _about_special_values(distance, words, devices):
        return special
    size = "the integers that differ are off by more than a rounding"
    if distance.ulps is not None:
        size = (
            f"the worst error is {distance.relative:.2g} of its value, or {distance.ulps:.3g} ULP"
        )
    elif distance.relative < _MOST_LIKELY["float"] / 10:
        size = "the integers that differ are off by one"

    freedoms, without_a_bound = _freedoms(path, operations, words, devices)
    allows = f"by its rules, {', and '.join(each.text for each in freedoms)}"
    most = max(_MOST_LIKELY[precision] for _, precision in operations)
    reach = max((min(_GROWTH * each.share, most) for each in freedoms), default=0.0)
    absolute = 2 * sum(each.absolute for each in freedoms)
    if freedoms and (distance.relative <= reach or distance.gap <= absolute):
        return Allowance("likely", (size, allows))
    if unbounded := [each.text for each in freedoms if each.share == inf]:
        return Allowance("possibly", (size, f"however, {', and '.join(unbounded)}"))
    if without_a_bound:
        return Allowance("unknown", (size, f"it gives no bound for {', '.join(without_a_bound)}"))
    if freedoms:
        return Allowance("no", (size, allows, "those rules explain only a far smaller error"))
    return Allowance("no", (size, "every operation in the kernel must be rounded correctly"))


def _about_special_values(
    distance: Distance, options: list[str], devices: Sequence[DeviceFacts]
) -> Allowance | None:
    """Judge a difference that is only in denormal numbers, or in the signs of zeros."""
    if distance.flushed:
        seen = "one side has zeros where the other has denormal numbers, and nothing else differs"
        if "-cl-denorms-are-zero" in options or set(_RELAXED) & set(options):
            return Allowance("likely", (seen, "the build options let a driver flush those"))
        if any(distance.flushed not in device.denormals for device in devices):
            return Allowance("likely", (seen, "a device says that it flushes those"))
        return Allowance("no", (seen, "both devices say that they keep those"))
    if not distance.relative and {"-cl-no-signed-zeros", *_RELAXED} & set(options):
        return Allowance("likely", ("only signs of zeros differ, which the options allow",))
    return None


def _freedoms(
    path: Path,
    operations: list[tuple[str, str]],
    options: list[str],
    devices: Sequence[DeviceFacts],
) -> tuple[list[Freedom], list[str]]:
    """List what may differ, and the functions about which the specification says nothing."""
    embedded = any("__EMBEDDED_PROFILE__" in device.macros for device in devices)
    exact_divide = "-cl-fp32-correctly-rounded-divide-sqrt" in options
    may_contract = not _CONTRACTION_OFF.search(path.read_text(errors="replace"))
    freedoms = [Freedom(f"{each} relaxes the rules", inf) for each in _RELAXED if each in options]
    without_a_bound = []
    for name, precision in operations:
        adds_a_product = name == "*" and ("+", precision) in operations
        if adds_a_product and (may_contract or "-cl-mad-enable" in options):
            text = "a multiplication and an addition may be rounded as one"
            freedoms.append(Freedom(text, EPSILON[precision]))
        try:
            freedom = freedom_of(name, precision, embedded=embedded, exact_divide=exact_divide)
        except KeyError:
            without_a_bound.append(name)
        else:
            freedoms += [freedom] if freedom else []
    largest_last = sorted(freedoms, key=lambda each: each.share)
    return list({each.text: each for each in largest_last}.values()), without_a_bound
