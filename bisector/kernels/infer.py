"""Make up the first arguments and sizes that a bare kernel is tried with."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from math import lcm, prod
from typing import NamedTuple

from bisector.kernels.cl_types import Layout, layout_of
from bisector.kernels.program import Kernel, Parameter
from bisector.records import Json

_SIDE = {1: 1024, 2: 64, 3: 16}
"""Work-items along each dimension, by the number of dimensions.

Integer scalars get the same value, because most of them are a size.
"""
_GROUP_SIDE = {1: 64, 2: 8, 3: 4}
_GROUP_ITEMS = 64
"""The size of a made-up work-group, in any number of dimensions. Nearly every device allows it."""
_ELEMENTS = 1024 * 1024 + 1024
"""Enough for `a[row * n + column]`, whatever the kernel takes its numbers to mean."""
_ELEMENTS_PER_ITEM = 4
"""Room for a kernel in which each work-item handles a few elements."""
_BUFFER_BYTES = 16 << 20
"""A buffer of a wide type gets fewer elements, so that a run stays quick."""
_CONSTANT_BYTES = 16384
"""A quarter of the constant memory that every device has, since there may be several buffers."""
_LOCAL_BYTES = 8192
"""A quarter of the local memory that every device has, for the same reason."""
_LARGEST_CHAR = 127
_FLOAT_SCALAR = 1.375
"""It is exact in every precision, and changes whatever it is added to or multiplied with."""
_FLOAT_RANGE = (0.5, 2)
"""Safe for division, roots and logarithms."""
_IMAGE_LAYERS = 4
_PIXELS = {"f": "float4", "h": "half4", "i": "int4", "ui": "uint4"}
"""By the end of the name of the function that reads or writes the image."""

_AXIS_QUERY = re.compile(r"\bget_(?:global|local|group)_(?:id|size)\(+([012])")
_USES_GROUPS = re.compile(r"\b(?:get_(?:local|group|num)_\w+|__local)\b")


class FileTraits(NamedTuple):
    """What any of a file's kernels does. A kernel that does not say is taken to be like them."""

    axes: frozenset[str]
    uses_groups: bool

    @classmethod
    def of(cls, kernels: Iterable[Kernel]) -> "FileTraits":
        # Kernels share their helpers, so most lines come many times.
        code = "\n".join({line for kernel in kernels for line in kernel.code.splitlines()})
        return cls(frozenset(_AXIS_QUERY.findall(code)), bool(_USES_GROUPS.search(code)))


def infer(kernel: Kernel, file: FileTraits, work_items: int) -> Json:
    """Make up the settings of a probe file that runs `kernel`.

    `work_items` is the global size that the user gave, or 0. The buffers are large enough for it.
    Raises KeyError with the name of a type that no probe can pass.
    """
    axes = _AXIS_QUERY.findall(kernel.code) or file.axes
    dimensions = int(max(axes, default=0)) + 1
    side = _SIDE[dimensions]
    group = kernel.group
    if group is None and file.uses_groups:
        group = (_GROUP_SIDE[dimensions],) * dimensions

    group_items = prod(group) if group else _GROUP_ITEMS
    args: dict[str, Json] = {}
    for parameter in kernel.parameters or ():
        if parameter.type == "sampler_t":
            args[parameter.name] = {"sampler": ["clamp-to-edge", "nearest"]}
        elif parameter.type.startswith("image") and parameter.type.endswith("_t"):
            args[parameter.name] = _image(parameter, kernel.code, side)
        else:
            args[parameter.name] = _numbers(parameter, side, group_items, work_items)

    sizes = [side] * dimensions
    settings: Json = {"entry": kernel.name, "global": sizes, "args": args}
    if group:
        # A required work-group has three dimensions, even if the kernel asks about fewer.
        settings["global"] = [lcm(*pair) for pair in zip_longest(sizes, group, fillvalue=1)]
        settings["local"] = list(group)
    return settings


def _image(parameter: Parameter, code: str, side: int) -> Json:
    access = r"(?:read|write)_image(f|h|i|ui)\("
    used = re.search(rf"{access}{parameter.name}\b", code) or re.search(access, code)
    settings: Json = {
        "image": _PIXELS[used[1] if used else "f"],
        "role": "in" if parameter.read_only else "inout",
    }
    size = [side] * int(parameter.type.removeprefix("image")[0])
    if "array" in parameter.type:
        size.append(_IMAGE_LAYERS)
        settings["shape"] = "array"
    elif "buffer" in parameter.type:
        settings["shape"] = "buffer"
    return settings | {"size": size}


def _numbers(parameter: Parameter, side: int, group_items: int, work_items: int) -> Json:
    layout = parameter.layout or layout_of(parameter.type, {})
    only_floats = all(member.is_float for member in layout.members)
    integer = _largest_integer(layout, side)
    if not parameter.pointer:
        return {"scalar": parameter.type, "value": _FLOAT_SCALAR if only_floats else integer}
    if parameter.local:
        count = min(_ELEMENTS_PER_ITEM * group_items, _LOCAL_BYTES // layout.size)
        return {"local": parameter.type, "count": max(count, 1)}
    if parameter.constant:
        count = _CONSTANT_BYTES // layout.size
    else:
        usual = min(_ELEMENTS, _BUFFER_BYTES // layout.size)
        count = max(usual, _ELEMENTS_PER_ITEM * work_items)
    # Integers may be indices or divisors, so they are small and never 0.
    bounds = list(_FLOAT_RANGE) if only_floats else [1, integer - 1]
    role = "in" if parameter.read_only else "inout"
    return {"buffer": parameter.type, "count": max(count, 1), "range": bounds, "role": role}


def _largest_integer(layout: Layout, side: int) -> int:
    has_bytes = any(member.bytes_per_number == 1 for member in layout.members)
    return min(side, _LARGEST_CHAR) if has_bytes else side
