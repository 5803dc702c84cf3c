"""Choose OpenCL's flags and formats for an argument, alike for the worker and a bundle's C program.

Each is given as the end of a constant's name, such as `READ_ONLY` for `CL_MEM_READ_ONLY`.
"""

from dataclasses import dataclass

from bisector.probe_plan import CHANNEL_ORDERS, CHANNEL_TYPES, ArgumentPlan, Role, is_output

DEFAULT_ALIGNMENT = 4096
"""A page, which is as much as any driver asks of host memory."""

_IMAGE_ACCESS: dict[Role, str] = {"in": "read-only", "out": "write-only", "inout": "read-write"}
_ORDER_BY_LANES = {1: "r", 2: "rg", 4: "rgba"}
_TYPE_BY_FORMAT = {
    "f2": "half-float", "f4": "float",
    "i1": "signed-int8", "i2": "signed-int16", "i4": "signed-int32",
    "u1": "unsigned-int8", "u2": "unsigned-int16", "u4": "unsigned-int32",
}  # fmt: skip
_GUARD_BYTES = 4096
"""The least size of a guard zone. Most stray writes land this close to their buffer."""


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


def guard_bytes(buffer: ArgumentPlan) -> int:
    """Give the size of the zone on each side of a buffer. A sub-buffer's offset is that zone."""
    if "within" in buffer:
        return 0
    return buffer.get("offset", _GUARD_BYTES if buffer["guard"] and is_output(buffer) else 0)


def image_format(image: ArgumentPlan) -> tuple[int, int]:
    """Return the numbers of the channel order and the channel type."""
    pixel = image["layout"]["members"][0]
    usual = [_ORDER_BY_LANES[pixel["lanes"]], _TYPE_BY_FORMAT[pixel["format"]]]
    order, channel_type = image.get("format", usual)
    return CHANNEL_ORDERS[order], CHANNEL_TYPES[channel_type]


def image_type(image: ArgumentPlan) -> str:
    """Name the kind of memory object, such as `IMAGE2D_ARRAY`."""
    sizes = len(image["size"])
    match image.get("shape"):
        case "array":
            return f"IMAGE{sizes - 1}D_ARRAY"
        case "buffer":
            return "IMAGE1D_BUFFER"
        case _:
            return f"IMAGE{sizes}D"


def _constant(flag: str) -> str:
    return flag.upper().replace("-", "_")
