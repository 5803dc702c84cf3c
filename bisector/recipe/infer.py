"""Make up the arguments and sizes for a bare kernel, or write a probe file for the user."""

import re
from math import lcm, prod
from pathlib import Path
from typing import Any

import yaml

from bisector.errors import InputError
from bisector.recipe.cl_types import layout_of
from bisector.recipe.signature import Kernel, Parameter, bare_code

_SIDE = {1: 1024, 2: 64, 3: 16}
"""Work-items along each dimension. Integer scalars get the same value: most are a size."""
_GROUP_SIDE = {1: 64, 2: 8, 3: 4}
_ELEMENTS = 1024 * 1024 + 1024
"""Enough for `a[row * n + column]`, whatever the kernel takes its numbers to mean."""
_MOST_BYTES, _CONSTANT_BYTES = 16 << 20, 16384
_UNKNOWN = "TODO"


def infer(kernel: Kernel, source: str, items: int) -> dict[str, Any]:
    """The keys of a probe file that runs `kernel`, on `items` work-items if that is not 0.

    A type that is not known is `TODO`.
    """
    code = bare_code(source)
    axes = re.findall(r"\bget_(?:global|local|group)_(?:id|size)\s*\(\s*([012])", code)
    dimensions = int(max(axes, default=0)) + 1
    side, group = _SIDE[dimensions], kernel.group
    if group is None and re.search(r"\b(?:get_(?:local|group|num)_\w+|(?:__)?local)\b", code):
        group = (_GROUP_SIDE[dimensions],) * dimensions
    sizes = [side] * dimensions
    if group:
        sizes = [lcm(size, step) for size, step in zip([*sizes, 1, 1], group, strict=False)]
    constant = {*re.findall(r"\b(?:__)?constant\b[\w\s]*\*[\w\s]*?(\w+)\s*[,)]", code)}
    args = {
        parameter.name: _argument(
            parameter, side, prod(group or [64]), parameter.name in constant, items
        )
        for parameter in kernel.parameters or ()
    }
    if kernel.parameters is None:
        args = {"first": {"buffer": _UNKNOWN, "count": side}}
    keys = {"entry": kernel.name, "global": sizes, "args": args}
    return keys | ({"local": list(group)} if group else {})


def _argument(
    parameter: Parameter, side: int, group: int, constant: bool, items: int
) -> dict[str, Any]:
    role = "in" if parameter.read_only else "inout"
    if parameter.type == "sampler_t":
        return {"sampler": ["clamp-to-edge", "nearest"]}
    if parameter.type in ("image2d_t", "image3d_t"):
        return {
            "image": _UNKNOWN,
            "size": [side] * int(parameter.type[5]),
            "role": "in" if parameter.read_only else "out",
        }
    try:
        layout = layout_of(parameter.type, {})
    except KeyError:
        if parameter.local:
            return {"local": _UNKNOWN, "count": group}
        if parameter.pointer:
            return {"buffer": _UNKNOWN, "count": side * side, "role": role}
        return {"scalar": _UNKNOWN, "value": 1}
    form = layout.members[0].format
    most = min(side, 127) if form[1] == "1" else side
    if not parameter.pointer:
        return {"scalar": parameter.type, "value": 1.375 if form[0] == "f" else most}
    if parameter.local:
        return {"local": parameter.type, "count": min(4 * group, 8192 // layout.size)}
    count = max(min(_ELEMENTS, _MOST_BYTES // layout.size), 4 * items)
    count = _CONSTANT_BYTES // layout.size if constant else count
    # Integers may be indices or divisors, so they are small and never 0.
    bounds = [0.5, 2] if form[0] == "f" else [1, most - 1]
    return {"buffer": parameter.type, "count": count, "range": bounds, "role": role}


def require_known(keys: dict[str, Any], kernel: Path) -> None:
    """Where a type is not known, write a probe file beside the kernel and say so."""
    unknown = [name for name, argument in keys["args"].items() if _UNKNOWN in argument.values()]
    if not unknown:
        return
    draft = kernel.with_suffix(".probe.yaml")
    text = (
        f"# Replace each {_UNKNOWN} with a type, such as float4 or one defined under `structs`,\n"
        "# and check the sizes.\n"
        "# structs:\n#   pair: {key: int, weight: float}\n"
    ) + yaml.safe_dump(
        {"version": 1, "kernel": kernel.name, **keys},
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
    )
    cure = f"finish the probe file {draft}, and use that as the probe"
    try:
        with draft.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        pass
    except OSError:
        cure = f"save this as a probe file beside it, and finish it:\n\n{text}"
    raise InputError(
        f"{kernel}: cannot infer {', '.join(unknown)} of the kernel {keys['entry']}; {cure}"
    )
