"""Spell a kernel's arguments as rows of the table in a bundle's C program, `repro.c`."""

import re
from typing import assert_never

from bisector.probe_plan import ArgumentPlan, LayoutPlan
from bisector.probing.cl_names import (
    DEFAULT_ALIGNMENT,
    guard_bytes,
    image_format,
    image_type,
    memory_flags,
    sampler_modes,
)

Row = dict[str, str | int]
"""The C text for each field of the program's struct `Argument`."""


def c_string(text: str) -> str:
    """Write a C string literal. Any byte that could mean something to C becomes an octal escape."""
    escaped = re.sub(rb"[^\w =.,/+-]", lambda match: b"\\%03o" % ord(match[0]), text.encode())
    return f'"{escaped.decode()}"'


def argument_row(
    plan: ArgumentPlan, input_file: str, expected_file: str | None, names: list[str]
) -> Row:
    """`names` are those of all the launch's arguments."""
    row: Row = {"name": c_string(plan["name"]), "kind": plan["kind"].upper()}
    if plan["kind"] != "sampler":
        row |= {"count": plan["count"], "size": plan["layout"]["size"]}
    match plan["kind"]:
        case "sampler":
            row["sampler"] = _sampler(plan)
        case "local":
            pass
        case "scalar":
            row["input"] = c_string(input_file)
        case "buffer" if "within" in plan:
            row |= {"kind": "ALIAS", "within": names.index(plan["within"])}
            row["offset"] = plan.get("offset", 0)
        case "buffer":
            row["input"] = c_string(input_file)
            row |= _memory(plan, guard=guard_bytes(plan))
        case "image":
            row["input"] = c_string(input_file)
            row["format"] = _braced(*map(hex, image_format(plan)))
            row["type"] = f"CL_MEM_OBJECT_{image_type(plan)}"
            row["extent"] = _braced(*plan["size"])
            row |= _memory(plan, guard=0)
        case unknown:
            assert_never(unknown)
    if expected_file:
        row["expected"] = c_string(expected_file)
        row["members"] = _members(plan["layout"])
        if "compare" in plan:
            row["ulps"], row["absolute"] = str(plan["compare"]["ulps"]), str(plan["compare"]["abs"])
    return row


def _braced(*values: object) -> str:
    return "{" + ", ".join(map(str, values)) + "}"


def _sampler(plan: ArgumentPlan) -> str:
    modes = sampler_modes(plan)
    addressing = f"CL_ADDRESS_{modes.addressing}"
    return _braced(int(modes.normalized), addressing, f"CL_FILTER_{modes.filtering}")


def _memory(plan: ArgumentPlan, *, guard: int) -> Row:
    return {
        "flags": " | ".join(f"CL_MEM_{flag}" for flag in memory_flags(plan)),
        "align": plan["align"] or DEFAULT_ALIGNMENT,
        "guard": guard,
    }


def _members(layout: LayoutPlan) -> str:
    """Write the layout as an array that ends with an empty member."""
    members = [
        _braced(f"'{each['format'][0]}'", each["format"][1], each["lanes"], each["offset"])
        for each in layout["members"]
    ]
    return "(const Member[])" + _braced(*members, "{0}")
