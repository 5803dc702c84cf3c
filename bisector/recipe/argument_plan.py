"""Plan the arguments of one launch: their types, counts, contents and expected values."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from bisector.kernels.cl_types import Layout
from bisector.kernels.numbers import extent, literal
from bisector.probe_plan import (
    CHANNEL_ORDERS,
    CHANNEL_TYPES,
    ArgumentPlan,
    Contents,
    Number,
    is_output,
    size_in_bytes,
)
from bisector.recipe.fields import suggest
from bisector.recipe.probe_schema import ArgumentSpec
from bisector.recipe.probe_source import ProbeSource

_MEMORY_FLAGS = [
    "read-only", "write-only", "read-write", "use-host-ptr", "alloc-host-ptr", "copy-host-ptr",
]  # fmt: skip
_SAMPLER_MODES = [
    "normalized", "nearest", "linear", "none", "clamp", "clamp-to-edge", "repeat",
    "mirrored-repeat",
]  # fmt: skip

Variables = Mapping[str, str]
"""The values of the sweep's variables in this launch."""


def plan_arguments(
    source: ProbeSource, args: Mapping[str, ArgumentSpec], variables: Variables
) -> list[ArgumentPlan]:
    planned = []
    for name, spec in args.items():
        with source.errors_at("args", name):
            planned.append(_plan_argument(source, name, spec, variables))
    for argument in planned:
        with source.errors_at("args", argument["name"]):
            _check_within(argument, planned)
    _add_expectations(source, planned, variables)
    return planned


def _plan_argument(
    source: ProbeSource, name: str, spec: ArgumentSpec, variables: Variables
) -> ArgumentPlan:
    plan: ArgumentPlan = {
        "name": name,
        "kind": spec.kind,
        "role": spec.role,
        "fill": spec.fill,
        "align": spec.align,
        "guard": spec.guard,
        "flags": [],
    }
    if spec.kind == "sampler":
        plan["flags"] = _known_flags(spec.sampler or [], _SAMPLER_MODES)
        return plan

    layout = source.layout(spec.type_name)
    plan["type"] = spec.type_name
    plan["layout"] = layout.to_plan()
    plan["flags"] = _known_flags(spec.flags, _MEMORY_FLAGS)
    match spec.kind:
        case "buffer" | "local":
            count = extent([spec.count], variables)[0] if spec.count else None
        case "scalar":
            if spec.value is None and spec.file is None:
                raise ValueError("a scalar needs a `value`")
            count = 1
        case "image":
            plan["size"] = extent(spec.size or [], variables)
            _plan_image(plan, spec, layout)
            count = math.prod(plan["size"])
        case _:
            assert_never(spec.kind)
    if spec.align and ("use-host-ptr" not in plan["flags"] or spec.align.bit_count() != 1):
        raise ValueError("`align` is a power of two, and needs `flags: use-host-ptr`")
    if spec.within:
        plan["within"] = spec.within
    if spec.offset:
        plan["offset"] = spec.offset
    if spec.range:
        plan["range"] = _ranges(spec.range, layout, variables)

    if spec.value is not None:
        plan["values"], count = _literal_values(spec.value, layout, count, variables)
    elif spec.file is not None:
        path = source.find_file(spec.file, "args", name)
        plan["file"] = str(path)
        count = _count_in_file(path, layout, count)
    if count is None:
        raise ValueError("`count` is missing; give the number of elements")
    plan["count"] = count
    return plan


def _plan_image(plan: ArgumentPlan, spec: ArgumentSpec, layout: Layout) -> None:
    pixel = layout.members[0]
    is_struct = bool(pixel.name)
    if is_struct or pixel.lanes not in (1, 2, 4):
        raise ValueError("an image has pixels of 1, 2 or 4 lanes")
    if pixel.bytes_per_number == 8:
        raise ValueError("an image cannot hold 64-bit numbers")
    if spec.shape:
        plan["shape"] = spec.shape
        if (spec.shape == "buffer") != (len(plan["size"]) == 1):
            raise ValueError("an image on a buffer has one size, and an array has two or three")
    if spec.format:
        order, channel_type = (name.lower().removeprefix("cl_") for name in spec.format)
        plan["format"] = _known_flags([order], list(CHANNEL_ORDERS))
        plan["format"] += _known_flags([channel_type], list(CHANNEL_TYPES))


def _known_flags(given: list[str], known: list[str]) -> list[str]:
    """Check flags, and respell one such as `CL_MEM_READ_ONLY` as `read-only`."""
    flags = [flag.lower().replace("_", "-").removeprefix("cl-mem-") for flag in given]
    for flag in flags:
        if flag not in known:
            raise ValueError(f"{flag!r} is not known; {suggest(flag, known)}")
    return flags


def _check_within(argument: ArgumentPlan, arguments: list[ArgumentPlan]) -> None:
    if "within" not in argument:
        return
    wholes = {a["name"]: a for a in arguments if a["kind"] == "buffer" and "within" not in a}
    if argument["within"] not in wholes:
        raise ValueError("`within` must name a buffer that has contents of its own")
    end = argument.get("offset", 0) + size_in_bytes(argument)
    if end > size_in_bytes(wholes[argument["within"]]):
        raise ValueError(f"it ends after `{argument['within']}` does; check `count` and `offset`")


def _ranges(bounds: tuple[str, str], layout: Layout, variables: Variables) -> list[list[Number]]:
    """Read the bounds once for each member, since the members may differ in type."""
    ranges = [
        [literal(text, member.format, variables) for text in bounds] for member in layout.members
    ]
    if not all(low <= high and math.isfinite(high - low) for low, high in ranges):
        raise ValueError("a range is two finite numbers, the lower one first")
    return ranges


def _literal_values(
    texts: list[str], layout: Layout, count: int | None, variables: Variables
) -> tuple[list[Number], int]:
    """Return the numbers and the count of elements. A single element stands for all of them."""
    formats = [member.format for member in layout.members for _ in range(member.lanes)]
    if len(texts) == 1:
        texts = texts * len(formats)
    if not texts or len(texts) % len(formats):
        raise ValueError(f"give one number, or {len(formats)} for each element")
    pairs = zip(texts, itertools.cycle(formats), strict=False)
    values = [literal(text, number_format, variables) for text, number_format in pairs]
    given = len(values) // len(formats)
    if given > 1:
        _check_count(given, count)
    return values, count or given


def load_array(path: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.load(path, mmap_mode="r")
    except (ValueError, EOFError, OSError):
        raise ValueError(f"{path} is not an array of numbers; write it with numpy.save") from None
    return array


def _count_in_file(path: Path, layout: Layout, needed: int | None) -> int:
    """Count the elements in a data file.

    An `.npy` file holds each element's numbers in a row. Any other file holds the device's bytes.
    """
    if path.suffix == ".npy":
        array = load_array(path)
        if array.dtype.kind not in "iuf":
            raise ValueError(f"{path} must hold plain integers or floats, not {array.dtype}")
        if array.dtype.kind == "f" and not any(member.is_float for member in layout.members):
            raise ValueError(f"{path} holds floats, and the type is an integer; convert one")
        count, left_over = divmod(array.size, layout.numbers)
    else:
        count, left_over = divmod(path.stat().st_size, layout.size)
    if count == 0 or left_over:
        raise ValueError(f"{path} does not hold a whole number of elements; check the type")
    _check_count(count, needed)
    return count


def _check_count(given: int, needed: int | None) -> None:
    if needed is not None and given != needed:
        raise ValueError(f"{given} elements are given, and {needed} are needed")


def _add_expectations(source: ProbeSource, args: list[ArgumentPlan], variables: Variables) -> None:
    expect = source.spec.expect
    if expect is None:
        return
    for name, texts in expect.values.items():
        with source.errors_at("expect", "values", name):
            output = _output_named(source, args, name)
            layout = source.layout(output["type"])
            values, _ = _literal_values(texts, layout, output["count"], variables)
            output["expected"] = Contents(values=values)
    for name, file in expect.files.items():
        with source.errors_at("expect", "files", name):
            output = _output_named(source, args, name)
            path = source.find_file(file, "expect", "files", name)
            _count_in_file(path, source.layout(output["type"]), output["count"])
            output["expected"] = Contents(file=str(path))


def _output_named(source: ProbeSource, args: list[ArgumentPlan], name: str) -> ArgumentPlan:
    outputs = {argument["name"]: argument for argument in args if is_output(argument)}
    if name not in outputs:
        raise ValueError("no such output; mark the argument with `role: out`")
    if source.spec.args is None:
        raise ValueError("expected values need `args`, to say what the inputs are")
    return outputs[name]
