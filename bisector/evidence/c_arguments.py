"""Spell a kernel's arguments as rows of the table in a bundle's C program, `repro.c`."""

import re
from typing import assert_never

from bisector.probe_plan import ArgumentPlan, LayoutPlan, is_output
from bisector.probing.cl_names import DEFAULT_ALIGNMENT, image_format, memory_flags, sampler_modes

Row = dict[str, str | int]
"""The C text for each field of the program's struct `Argument`."""


def c_string(text: str) -> str:
    """Write a C string literal. Any byte that could mean something to C becomes an octal escape."""
    escaped = re.sub(rb"[^\w =.,/+-]", lambda match: b"\\%03o" % ord(match[0]), text.encode())
    return f'"{escaped.decode()}"'


def argument_row(plan: ArgumentPlan, input_file: str, expected_file: str | None) -> Row:
    row: Row = {"name": c_string(plan["name"]), "kind": plan["kind"].upper()}
    match plan["kind"]:
        case "sampler":
            row["sampler"] = _sampler(plan)
        case "local":
            row |= _size(plan)
        case "scalar":
            row |= _size(plan)
            row["input"] = c_string(input_file)
        case "buffer":
            row |= _size(plan)
            row["input"] = c_string(input_file)
            row |= _memory(plan, guarded=plan["guard"] and is_output(plan))
        case "image":
            order, channel_type = image_format(plan)
            row |= _size(plan)
            row["input"] = c_string(input_file)
            row["format"] = _braced(f"CL_{order}", f"CL_{channel_type}")
            row["extent"] = _braced(*plan["size"])
            row |= _memory(plan, guarded=False)
        case unknown:
            assert_never(unknown)
    if expected_file:
        row["expected"] = c_string(expected_file)
        row["members"] = _members(plan["layout"])
    return row


def _braced(*values: object) -> str:
    return "{" + ", ".join(map(str, values)) + "}"


def _sampler(plan: ArgumentPlan) -> str:
    modes = sampler_modes(plan)
    addressing = f"CL_ADDRESS_{modes.addressing}"
    return _braced(int(modes.normalized), addressing, f"CL_FILTER_{modes.filtering}")


def _size(plan: ArgumentPlan) -> Row:
    return {"count": plan["count"], "size": plan["layout"]["size"]}


def _memory(plan: ArgumentPlan, *, guarded: bool) -> Row:
    return {
        "flags": " | ".join(f"CL_MEM_{flag}" for flag in memory_flags(plan)),
        "align": plan["align"] or DEFAULT_ALIGNMENT,
        "guarded": int(guarded),
    }


def _members(layout: LayoutPlan) -> str:
    """Write the layout as an array that ends with an empty member."""
    members = [
        _braced(f"'{each['format'][0]}'", each["format"][1], each["lanes"], each["offset"])
        for each in layout["members"]
    ]
    return "(const Member[])" + _braced(*members, "{0}")
