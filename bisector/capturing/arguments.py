"""Spell a recorded launch's arguments as a probe file does."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bisector.capturing.layer_records import Buffer, Image, Local, Memory, Sampler, Scalar, Value
from bisector.capturing.trace import Blobs, CannotReplay
from bisector.kernels.cl_types import SCALARS, layout_of
from bisector.kernels.program import Parameter
from bisector.probe_plan import CHANNEL_ORDERS, CHANNEL_TYPES
from bisector.recipe.probe_writer import Settings

_FLAGS = {2: "write-only", 4: "read-only", 8: "use-host-ptr", 16: "alloc-host-ptr"}
_ADDRESSING = {
    0x1130: "none", 0x1131: "clamp-to-edge", 0x1132: "clamp", 0x1133: "repeat",
    0x1134: "mirrored-repeat",
}  # fmt: skip
_LINEAR = 0x1141
_IMAGE_SHAPES = {
    0x10F1: (2, None), 0x10F2: (3, None), 0x10F3: (3, "array"), 0x10F4: (1, None),
    0x10F5: (2, "array"), 0x10F6: (1, "buffer"),
}  # fmt: skip
"""For each type of image: how many sizes it has, and its `shape`."""
_PACKED = {"565": "ushort", "555": "ushort", "101010": "uint", "int24": "uint"}
_PAGE = 4096
_LARGEST_OFFSET = 1 << 20
"""A sub-buffer's offset is replayed up to this size, since its parent is allocated too."""


def argument_settings(
    values: Sequence[Value], parameters: Sequence[Parameter] | None, blobs: Blobs
) -> dict[str, Settings]:
    """Give the probe's `args`, whose files are the recording's own. Raises CannotReplay."""
    known: Sequence[Parameter | None] = parameters or [None] * len(values)
    if len(known) != len(values):
        raise CannotReplay("its parameters depend on macros that only the driver defines")
    names = [each.name if each else f"argument{n}" for n, each in enumerate(known)]
    args = {}
    for name, value, parameter in zip(names, values, known, strict=True):
        args[name] = _argument(value, parameter, blobs)
    _link_aliases(values, list(args.items()))
    for name, value in zip(names, values, strict=True):
        if isinstance(value, Memory | Scalar) and not {"within", "value"} & args[name].keys():
            args[name]["file"] = str(blobs.path(value.contents))
    return args


def _argument(value: Value, parameter: Parameter | None, blobs: Blobs) -> Settings:
    if isinstance(value, Sampler):
        normalized, addressing, filtering = value.modes
        modes = [_ADDRESSING[addressing], "linear" if filtering == _LINEAR else "nearest"]
        return {"sampler": [*modes, "normalized"] if normalized else modes}
    if isinstance(value, Image):
        return _image(value, parameter)
    if isinstance(value, Buffer):
        return _buffer(value, parameter)
    if not value.size:
        raise CannotReplay("one of its arguments was not set through OpenCL's own calls")
    is_pointer = parameter is not None and parameter.pointer and not parameter.local
    if isinstance(value, Local) and not is_pointer:
        type_name, count = declared_type(parameter, value.size)
        return {"local": type_name, "count": count}
    raw = blobs.read(value.contents) if isinstance(value, Scalar) else bytes(8)
    if parameter and is_pointer and any(raw):
        raise CannotReplay(f"{parameter.name} is memory that an extension made, or shares")
    return _scalar(raw, None if is_pointer else parameter)


def _scalar(raw: bytes, parameter: Parameter | None) -> Settings:
    """Spell a number out, so that people can read and change it. The rest stays in a file."""
    type_name, count = declared_type(parameter, len(raw))
    if count > 1:
        by_size = {2: "ushort", 8: "ulong"} | {4 * lanes: f"uint{lanes}" for lanes in (4, 8, 16)}
        by_size[128] = "ulong16"
        if len(raw) not in by_size:
            raise CannotReplay(f"the type of its argument of {len(raw)} bytes is not known")
        type_name = by_size[len(raw)]
    if type_name in SCALARS:
        number = np.frombuffer(raw, SCALARS[type_name])[0].item()
        if number == number:  # A NaN's bits would be lost.
            return {"scalar": type_name, "value": repr(number)}
    return {"scalar": type_name}


def _role(value: Memory, parameter: Parameter | None) -> str:
    is_read_only = "read-only" in _flags(value) or (parameter is not None and parameter.read_only)
    return "in" if is_read_only else "inout"


def _flags(value: Memory) -> list[str]:
    return [name for bit, name in _FLAGS.items() if value.flags & bit]


def _buffer(value: Buffer, parameter: Parameter | None) -> Settings:
    type_name, count = declared_type(parameter, value.size)
    settings: Settings = {"buffer": type_name, "count": count, "role": _role(value, parameter)}
    if flags := _flags(value):
        settings["flags"] = flags
    if value.host:
        lowest_bit = value.host & -value.host
        settings["align"] = min(lowest_bit, _PAGE)
    elif value.offset:
        settings["offset"] = (value.offset - 1) % _LARGEST_OFFSET + 1
    # Guard zones would turn a plain buffer into a sub-buffer, which a driver may treat otherwise.
    return settings | {"guard": False}


def _image(value: Image, parameter: Parameter | None) -> Settings:
    orders = {number: name for name, number in CHANNEL_ORDERS.items()}
    types = {number: name for name, number in CHANNEL_TYPES.items()}
    order, channel_type = orders.get(value.format[0]), types.get(value.format[1])
    if order is None or channel_type is None or value.type not in _IMAGE_SHAPES:
        raise CannotReplay("it has an image whose format or shape comes from an extension")
    number = _channel_number(channel_type)
    lanes = value.pixel // layout_of(number, {}).size
    if lanes not in (1, 2, 4):
        raise CannotReplay(f"it has an image with pixels of {value.pixel} bytes")
    sizes, shape = _IMAGE_SHAPES[value.type]
    settings: Settings = {
        "image": f"{number}{lanes if lanes > 1 else ''}",
        "size": value.region[:sizes],
        "format": [order, channel_type],
        "role": _role(value, parameter),
    }
    if flags := [flag for flag in _flags(value) if flag.endswith("-only")]:
        settings["flags"] = flags
    return settings | {"shape": shape} if shape else settings


def _channel_number(channel_type: str) -> str:
    """Name the type of number in which a channel is stored. A packed pixel is one number."""
    for part, name in _PACKED.items():
        if part in channel_type:
            return name
    if channel_type.endswith("float"):
        return channel_type.removesuffix("-float")
    name = {"8": "char", "16": "short", "32": "int"}[channel_type.rpartition("int")[2]]
    return f"u{name}" if channel_type.startswith("u") else name


def _link_aliases(values: Sequence[Value], args: list[tuple[str, Settings]]) -> None:
    """Make each buffer that lies inside another argument a part of that one."""
    memory = {n: value for n, value in enumerate(values) if isinstance(value, Memory)}
    wholes: list[int] = []
    for n in sorted(memory, key=lambda n: -memory[n].size):
        part, (name, settings) = memory[n], args[n]
        for m in wholes:
            whole, (whole_name, whole_settings) = memory[m], args[m]
            start = part.offset - whole.offset
            if part.allocation != whole.allocation or not -part.size < start < whole.size:
                continue
            if settings["role"] == whole_settings["role"] == "in":
                continue  # Two copies of what nothing writes are as good as one.
            is_inside = 0 <= start <= whole.size - part.size
            if not is_inside or isinstance(part, Image) or isinstance(whole, Image):
                raise CannotReplay(f"{name} and {whole_name} share a part of their memory")
            settings.clear()
            type_name, count = declared_type(None, part.size)
            settings |= {"buffer": type_name, "count": count, "within": whole_name}
            if start:
                settings["offset"] = start
            whole_settings["role"] = "inout"
            break
        else:
            wholes.append(n)


def declared_type(parameter: Parameter | None, size: int) -> tuple[str, int]:
    """Give a type and a count for so many bytes: the parameter's own type, if that fits."""
    if parameter and parameter.layout and size % parameter.layout.size == 0:
        return parameter.type, size // parameter.layout.size
    names = [parameter.type, parameter.type.rstrip("0123456789")] if parameter else []
    for name in [*names, "uint"]:
        with suppress(KeyError):
            count, left_over = divmod(size, layout_of(name, {}).size)
            if not left_over:
                return name, count
    return "uchar", size
