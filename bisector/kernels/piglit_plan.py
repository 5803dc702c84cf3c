"""Plan the launches of a piglit program test, with the values that its header expects."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import cast

from bisector.errors import InputError
from bisector.kernels.cl_types import layout_of
from bisector.kernels.numbers import literal
from bisector.kernels.piglit_header import PiglitHeader, Setting
from bisector.kernels.program import Parameter, Program
from bisector.model import DeviceFacts
from bisector.probe_plan import ArgumentKind, ArgumentPlan, LaunchPlan, Number, numbers_per_element

_ONLY_FOR_PIGLIT = ("expect_build_fail", "device_regex", "platform_regex", "program_binary_file")
_FIRST_VERSION, _USUAL_VERSION = 10, 12
_ARGUMENT = re.compile(r"(\d+)\s+(?:(buffer|image|sampler)\s+)?(.*)")
_TYPE = re.compile(r"(\w+)\s*(?:\[\s*(\d+)\s*\])?\s*(.*)")
_PROPERTY = re.compile(r"\b(image_\w+|normalized_coords|addressing_mode|filter_mode)\s+(\w+)")
_TOLERANCE = re.compile(r"\btolerance\s+(\S+)\s*(ulp)?")


def piglit_options(header: PiglitHeader, device: DeviceFacts | None) -> str:
    """Give the build options. Raises InputError for a test that only piglit itself can judge."""
    for setting in header.config:
        if setting.key in _ONLY_FOR_PIGLIT and setting.value.lower() not in ("0", "false"):
            raise InputError(
                f"{setting.where}: only piglit can judge a test with `{setting.key}`; run it with "
                "--run 'cl-program-tester FILE'"
            )
    options = header.get("build_options")
    least, most = (header.get(f"clc_version_{end}") for end in ("min", "max"))
    version = device.c_version if device else _USUAL_VERSION
    version = min(version, int(most)) if most.isdecimal() and int(most) else version
    version = max(version, int(least)) if least.isdecimal() else version
    if version > _FIRST_VERSION and "-cl-std" not in options:
        options += f" -cl-std=CL{version / 10}"
    return options.strip()


def piglit_launches(header: PiglitHeader, program: Program, options: str) -> Iterator[LaunchPlan]:
    for number, test in enumerate(header.tests, 1):
        settings = {each.key: each.value for each in [*header.config, *test]}
        if settings.get("expect_test_fail", "").lower() in ("1", "true") or not test:
            continue
        entry = settings.get("kernel_name", "")
        kernel = program.kernels.get(entry)
        parameters = (kernel.parameters if kernel else None) or ()
        args: dict[int, ArgumentPlan] = {}
        for setting in test:
            if setting.key in ("arg_in", "arg_out"):
                _add_argument(args, setting, parameters)
        try:
            dimensions = int(settings.get("dimensions", 1))
            work_items = _sizes(settings.get("global_size", "1 1 1"), dimensions)
            group = _sizes(settings.get("local_size", "1 1 1"), dimensions)
            offset = _sizes(settings.get("global_offset", ""), dimensions)
            in_order = [args[index] for index in range(max(len(args), len(parameters)))]
        except (ValueError, KeyError):
            raise InputError(
                f"{test[0].where}: this test needs whole numbers as its sizes, and an `arg_in` or "
                f"`arg_out` for each argument of `{entry}`"
            ) from None
        launch: LaunchPlan = {
            "entry": entry,
            "label": f"test {number}, {settings.get('name', entry)}",
            "options": options,
            "optional": False,
            "global": work_items,
            "local": group or None,
            "args": in_order,
        }
        if offset:
            launch["offset"] = offset
        yield launch


def _sizes(text: str, dimensions: int) -> list[int]:
    return [] if text.upper() == "NULL" else [int(size) for size in text.split()[:dimensions]]


def _add_argument(
    args: dict[int, ArgumentPlan], setting: Setting, parameters: Sequence[Parameter]
) -> None:
    """Add the line's argument. One that is both `arg_in` and `arg_out` gets both parts."""
    try:
        match = _ARGUMENT.fullmatch(setting.value)
        if match is None:
            raise ValueError("it has no number")
        index = int(match[1])
        parameter = parameters[index] if index < len(parameters) else None
        argument = _argument(index, cast(ArgumentKind, match[2] or "scalar"), match[3], parameter)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{setting.where}: this argument cannot be read ({error}); write it as in "
            "`0 buffer int[2] 1 2`"
        ) from None
    if setting.key == "arg_out" and "values" in argument:
        argument["expected"] = {"values": argument.pop("values")}
        argument["role"] = "out"
    if index in args:
        if setting.key == "arg_in":  # The tolerance is the output's, whichever line comes first.
            argument.pop("compare", None)
        argument = args[index] | argument
        argument["role"] = "inout"
    args[index] = argument


def _argument(
    index: int, kind: ArgumentKind, text: str, parameter: Parameter | None
) -> ArgumentPlan:
    properties = {key: value.lower().replace("_", "-") for key, value in _PROPERTY.findall(text)}
    argument: ArgumentPlan = {
        "name": parameter.name if parameter else f"argument{index}",
        "kind": kind,
        "role": "in",
        "fill": "random",
        "align": None,
        "guard": True,
        "flags": [],
    }
    if kind == "sampler":
        argument["flags"] = [properties["addressing_mode"], properties["filter_mode"]]
        if properties["normalized_coords"] in ("1", "true"):
            argument["flags"].append("normalized")
        return argument

    typed = _TYPE.fullmatch(_TOLERANCE.sub("", _PROPERTY.sub("", text)).strip())
    if typed is None:
        raise ValueError("it has no type")
    type_name, count, words = typed[1], int(typed[2] or 1), typed[3].split()
    if kind == "image":
        argument["size"] = [int(properties["image_width"]), int(properties["image_height"])]
        argument["format"] = [properties[f"image_channel_{key}"] for key in ("order", "data_type")]
        count = argument["size"][0] * argument["size"][1]
    if [word.lower() for word in words] == ["null"]:
        if parameter and parameter.local:
            argument["kind"], words = "local", []
        else:
            argument["kind"], type_name, count, words = "scalar", "ulong", 1, ["0"]
    argument["type"], argument["count"] = type_name, count
    argument["layout"] = layout_of(type_name, {}).to_plan()
    if words and words[0].lower() != "random":
        argument["values"] = _values(words, argument)
    tolerance = _TOLERANCE.search(text)
    limit = literal(tolerance[1], "f8", {}) if tolerance else 0
    in_ulps = bool(tolerance and tolerance[2] and limit)
    argument["compare"] = {
        "ulps": limit + 0.5 if in_ulps else 0,  # piglit counts from the rounded expected value.
        "abs": 0 if in_ulps else limit,
        "rel": 0,
        "signed_zeros": False,
        "flush_denormals": False,
    }
    return argument


def _values(words: list[str], argument: ArgumentPlan) -> list[Number]:
    number_format = argument["layout"]["members"][0]["format"]
    needed = argument["count"] * numbers_per_element(argument["layout"])
    repeats = words[0].lower() == "repeat"
    values = [_number(word, number_format) for word in (words[1:] if repeats else words)]
    if not values or (len(values) != needed and not repeats):
        raise ValueError(f"it has {len(values)} values, and needs {needed}")
    return list(itertools.islice(itertools.cycle(values), needed))


def _number(word: str, number_format: str) -> Number:
    """Read a number as piglit does, which lets an integer wrap around."""
    if number_format.startswith("f"):
        return literal(word, number_format, {})
    span = 1 << (8 * int(number_format[1]))
    lowest = -span // 2 if number_format.startswith("i") else 0
    number = int(word, 8) if re.fullmatch(r"[-+]?0\d+", word) else int(word, 0)
    return (number - lowest) % span + lowest
