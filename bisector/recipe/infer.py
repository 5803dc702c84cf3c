"""Make up the arguments and sizes for a bare kernel, or write a probe file for the user."""

import re
from itertools import zip_longest
from math import lcm, prod
from pathlib import Path
from typing import NotRequired, TypedDict

import yaml

from bisector.errors import InputError
from bisector.recipe.cl_types import layout_of
from bisector.recipe.signature import Kernel, Parameter, bare_code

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
_UNKNOWN = "TODO"

_AXIS_QUERY = re.compile(r"\bget_(?:global|local|group)_(?:id|size)\s*\(\s*([012])")
_USES_GROUPS = re.compile(r"\b(?:get_(?:local|group|num)_\w+|(?:__)?local)\b")
_CONSTANT_POINTER = re.compile(r"\b(?:__)?constant\b[\w\s]*\*[\w\s]*?(\w+)\s*[,)]")

ArgumentSettings = dict[str, object]
"""One entry of `args`, as a probe file would have it."""
InferredSettings = TypedDict(
    "InferredSettings",
    {
        "entry": str,
        "global": list[int],
        "args": dict[str, ArgumentSettings],
        "local": NotRequired[list[int]],
    },
)


def infer(kernel: Kernel, source: str, work_items: int) -> InferredSettings:
    """Make up the settings of a probe file that runs `kernel`. An unknown type is `TODO`.

    `work_items` is the global size that the user gave, or 0. The buffers are large enough for it.
    """
    code = bare_code(source)
    dimensions = int(max(_AXIS_QUERY.findall(code), default=0)) + 1
    side = _SIDE[dimensions]
    group = kernel.group
    if group is None and _USES_GROUPS.search(code):
        group = (_GROUP_SIDE[dimensions],) * dimensions

    args: dict[str, ArgumentSettings] = {}
    if kernel.parameters is None:
        args["first"] = {"buffer": _UNKNOWN, "count": side}
    constant = set(_CONSTANT_POINTER.findall(code))
    group_items = prod(group) if group else _GROUP_ITEMS
    for parameter in kernel.parameters or ():
        args[parameter.name] = _argument(
            parameter, side, group_items, work_items, constant=parameter.name in constant
        )

    sizes = [side] * dimensions
    settings: InferredSettings = {"entry": kernel.name, "global": sizes, "args": args}
    if group:
        # A required work-group has three dimensions, even if the kernel asks about fewer.
        settings["global"] = [lcm(*pair) for pair in zip_longest(sizes, group, fillvalue=1)]
        settings["local"] = list(group)
    return settings


def _argument(
    parameter: Parameter, side: int, group_items: int, work_items: int, *, constant: bool
) -> ArgumentSettings:
    role = "in" if parameter.read_only else "inout"
    if parameter.type == "sampler_t":
        return {"sampler": ["clamp-to-edge", "nearest"]}
    if parameter.type in ("image2d_t", "image3d_t"):
        return {
            "image": _UNKNOWN,
            "size": [side, side] if parameter.type == "image2d_t" else [side, side, side],
            "role": "in" if parameter.read_only else "out",
        }
    try:
        layout = layout_of(parameter.type, {})
    except KeyError:
        if parameter.local:
            return {"local": _UNKNOWN, "count": group_items}
        if parameter.pointer:
            return {"buffer": _UNKNOWN, "count": side * side, "role": role}
        return {"scalar": _UNKNOWN, "value": 1}

    number = layout.members[0]
    integer = min(side, _LARGEST_CHAR) if number.bytes_per_number == 1 else side
    if not parameter.pointer:
        return {"scalar": parameter.type, "value": _FLOAT_SCALAR if number.is_float else integer}
    if parameter.local:
        count = min(_ELEMENTS_PER_ITEM * group_items, _LOCAL_BYTES // layout.size)
        return {"local": parameter.type, "count": count}
    if constant:
        count = _CONSTANT_BYTES // layout.size
    else:
        usual = min(_ELEMENTS, _BUFFER_BYTES // layout.size)
        count = max(usual, _ELEMENTS_PER_ITEM * work_items)
    # Integers may be indices or divisors, so they are small and never 0.
    bounds = list(_FLOAT_RANGE) if number.is_float else [1, integer - 1]
    return {"buffer": parameter.type, "count": count, "range": bounds, "role": role}


def require_known(settings: InferredSettings, kernel: Path) -> None:
    """Raise InputError if a type is unknown, after drafting a probe file beside the kernel."""
    unknown = [name for name, each in settings["args"].items() if _UNKNOWN in each.values()]
    if not unknown:
        return
    draft = kernel.with_suffix(".probe.yaml")
    text = (
        f"# Replace each {_UNKNOWN} with a type, such as float4 or one defined under `structs`,\n"
        "# and check the sizes.\n"
        "# structs:\n#   pair: {key: int, weight: float}\n"
    ) + yaml.safe_dump(
        {"version": 1, "kernel": kernel.name, **settings},
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
    )
    cure = f"finish the probe file {draft}, and use that as the probe"
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        pass  # The user may have begun to finish it.
    except OSError:
        cure = f"save this as a probe file beside it, and finish it:\n\n{text}"
    raise InputError(
        f"{kernel}: cannot infer {', '.join(unknown)} of the kernel {settings['entry']}; {cure}"
    )
