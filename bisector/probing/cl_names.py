"""Choose OpenCL's flags and formats for an argument, alike for the worker and a bundle's C program.

Each is given as the end of a constant's name, such as `READ_ONLY` for `CL_MEM_READ_ONLY`.
"""

from dataclasses import dataclass

from bisector.probe_plan import ArgumentPlan, Role

DEFAULT_ALIGNMENT = 4096
"""A page, which is as much as any driver asks of host memory."""

_IMAGE_ACCESS: dict[Role, str] = {"in": "read-only", "out": "write-only", "inout": "read-write"}
_CHANNEL_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
_CHANNEL_TYPES = {
    "f2": "HALF_FLOAT", "f4": "FLOAT",
    "i1": "SIGNED_INT8", "i2": "SIGNED_INT16", "i4": "SIGNED_INT32",
    "u1": "UNSIGNED_INT8", "u2": "UNSIGNED_INT16", "u4": "UNSIGNED_INT32",
}  # fmt: skip


@dataclass(frozen=True)
class SamplerModes:
    """The three settings of a sampler."""

    normalized: bool
    addressing: str
    filtering: str


def sampler_modes(sampler: ArgumentPlan) -> SamplerModes:
    flags = set(sampler["flags"])
    addressing = min(flags - {"normalized", "linear", "nearest"}, default="clamp-to-edge")
    filtering = "LINEAR" if "linear" in flags else "NEAREST"
    return SamplerModes("normalized" in flags, _constant(addressing), filtering)


def memory_flags(argument: ArgumentPlan) -> list[str]:
    """List the flags that a buffer or an image is created with."""
    flags = list(argument["flags"])
    if argument["kind"] == "image" and not any(flag in _IMAGE_ACCESS.values() for flag in flags):
        flags.append(_IMAGE_ACCESS[argument["role"]])
    if "use-host-ptr" not in flags:
        flags.append("copy-host-ptr")
    return [_constant(flag) for flag in dict.fromkeys(flags)]


def image_format(image: ArgumentPlan) -> tuple[str, str]:
    """Return the channel order and the channel type."""
    pixel = image["layout"]["members"][0]
    return _CHANNEL_ORDERS[pixel["lanes"]], _CHANNEL_TYPES[pixel["format"]]


def _constant(flag: str) -> str:
    return flag.upper().replace("-", "_")
