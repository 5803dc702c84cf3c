"""The sets of made-up inputs that a bare kernel is tried with, in turn.

A baseline stores the number of the set that it was recorded with. So never change or reorder
these, and add new ones at the end.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from bisector.probe_plan import ArgumentPlan, LaunchPlan, Number, ProbePlan

LEFT_OUT = -1
"""In place of a choice's number: no inputs suit this launch."""
_OFFSET = re.compile(r"off|start|begin|first|shift", re.IGNORECASE)
_SMALL_SIZE = 16


@dataclass(frozen=True)
class InputChoice:
    """How to change the inputs that were inferred."""

    description: str
    scalars: Literal["falling", "rising", "first alone"] | int | None = None
    """How the integer scalars compare with the work size, or the value of them all."""
    integers: tuple[int, int] | Literal["index"] | None = None
    floats: tuple[float, float] | None = None
    float_scalars: float | None = None
    work: Literal["small", "one group", "one item"] | None = None


CHOICES = (
    InputChoice("integer scalars equal to the work size, and indices below it"),
    InputChoice("falling integer scalars, and indices from 1 to 7", "falling", (1, 7)),
    InputChoice("rising integer scalars, and counted indices", "rising", "index"),
    InputChoice("one large scalar, and integers of 0 and 1", "first alone", (0, 1), (-2, 2)),
    InputChoice("a small work size, with scalars to match", _SMALL_SIZE, (0, 3), work="small"),
    InputChoice("large floats of both signs", "falling", (0, 127), (-300, 300), 0.25),
    InputChoice("one work-group, and scalars of 4", 4, (0, 3), (0, 1), 0.5, "one group"),
    InputChoice("one work-item, and counted indices", 2, "index", work="one item"),
    InputChoice("one work-item, and integers of 1", 1, (1, 1), (-2, 2), work="one item"),
    InputChoice("one work-item, and indices of 0", 1, (0, 0), work="one item"),
    InputChoice("one work-item, and integers of 0", 0, (0, 0), work="one item"),
)


def with_choices(plan: ProbePlan, numbers: Sequence[int]) -> ProbePlan:
    """Give each launch the inputs that were chosen for it, and drop those that are left out."""
    pairs = zip(plan["cases"], numbers, strict=True)
    return plan | {"cases": [varied(plan, each, n) for each, n in pairs if n != LEFT_OUT]}


def varied(plan: ProbePlan, launch: LaunchPlan, number: int) -> LaunchPlan:
    choice = CHOICES[number]
    sizes = [each["name"] for each in launch["args"] if _is_size(each)]
    launch = launch | {"args": [_argument(each, choice, sizes) for each in launch["args"]]}
    if choice.work is None or plan.get("sizes given"):
        return launch
    group = launch["local"] or [1] * len(launch["global"])
    if choice.work == "small":
        return launch | {"global": [side * max(_SMALL_SIZE // side, 1) for side in group]}
    if choice.work == "one item" and launch["entry"] not in plan.get("fixed groups", ()):
        ones = [1] * len(group)
        return launch | {"global": ones, "local": ones}
    return launch | {"global": group}


def _has_integers(argument: ArgumentPlan) -> bool:
    return any(not member["format"].startswith("f") for member in argument["layout"]["members"])


def _is_size(argument: ArgumentPlan) -> bool:
    is_integer = argument["kind"] == "scalar" and _has_integers(argument)
    return is_integer and not _OFFSET.search(argument["name"])


def _argument(argument: ArgumentPlan, choice: InputChoice, sizes: list[str]) -> ArgumentPlan:
    if argument["kind"] == "scalar":
        value = _scalar(argument, choice, sizes)
        if value is None:
            return argument
        return argument | {"values": [value] * len(argument["values"])}
    if argument["kind"] != "buffer":
        return argument
    bounds = choice.integers if _has_integers(argument) else choice.floats
    if bounds is None:
        return argument
    if bounds == "index":
        return argument | {"fill": "index"}
    return argument | {"range": [list(bounds) for _ in argument["range"]]}


def _scalar(argument: ArgumentPlan, choice: InputChoice, sizes: list[str]) -> Number | None:
    """Give the new value, or None to keep the inferred one."""
    if not _has_integers(argument):
        return choice.float_scalars
    if choice.scalars is None:
        return None
    if argument["name"] not in sizes:
        return 0
    side, place = int(argument["values"][0]), sizes.index(argument["name"])
    match choice.scalars:
        case "falling":
            return max(side >> place, 1)
        case "rising":
            return max(side >> (len(sizes) - 1 - place), 1)
        case "first alone":
            return side if place == 0 else 1
        case value:
            return value
