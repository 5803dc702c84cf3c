"""A probe's plan: its settings with every size, type and path worked out.

`recipe` makes a plan, and the worker carries it out. It is plain JSON, because it is sent to the
worker and to test hosts, and this module imports nothing that would slow the worker's start.

`explanation.json` stores the plan of a reduced kernel. So never rename a key, and make every new
key optional.
"""

from typing import Literal, NotRequired, TypedDict

ArgumentKind = Literal["buffer", "scalar", "local", "image", "sampler"]
Role = Literal["in", "out", "inout"]
Fill = Literal["random", "index"]
Number = int | float


class FieldPlan(TypedDict):
    """A row of numbers of one type inside an element, such as a struct's field."""

    name: str
    """Empty unless the element is a struct."""
    format: str
    """NumPy's name for the type, such as `f4`: a letter for the kind, and the size in bytes."""
    lanes: int
    offset: int


class LayoutPlan(TypedDict):
    """Where the numbers lie in one element."""

    members: list[FieldPlan]
    size: int
    alignment: int


class Contents(TypedDict, total=False):
    """Given contents: either literal numbers or the path of a file."""

    values: list[Number]
    file: str


class ArgumentPlan(Contents):
    """One argument of a kernel. A sampler has only the required keys."""

    name: str
    kind: ArgumentKind
    role: Role
    fill: Fill
    align: int | None
    guard: bool
    flags: list[str]
    """Memory flags, or a sampler's modes, as a probe file spells them."""
    type: NotRequired[str]
    layout: NotRequired[LayoutPlan]
    count: NotRequired[int]
    """The number of elements."""
    size: NotRequired[list[int]]
    """An image's width, height and perhaps depth."""
    range: NotRequired[list[list[Number]]]
    """The lowest and the highest random value, for each member of the layout."""
    expected: NotRequired[Contents]


LaunchPlan = TypedDict(
    "LaunchPlan",
    {
        "entry": str,
        "label": str,  # tells the launches apart in messages; empty if there is only one
        "options": str,
        "optional": bool,  # the kernel is under an `#if`, so the program may lack it
        "global": list[int],
        "local": list[int] | None,
        "args": list[ArgumentPlan],
    },
)
"""One launch of one kernel. A probe has one for each kernel and each case of its sweep."""


class TolerancePlan(TypedDict):
    """The probe's `compare` settings."""

    ulps: float
    abs: float
    rel: float
    signed_zeros: bool | None
    flush_denormals: bool


FunctionPlan = list[str]
"""The path of a Python file, and the name of a function in it."""

ProbePlan = TypedDict(
    "ProbePlan",
    {
        # Every loaded probe has these.
        "compare": TolerancePlan,
        "options": str,
        "needs": list[str],
        "seed": int,
        "timed": bool,
        # A Python probe has these.
        "python": FunctionPlan,
        "deviceless": bool,
        # A command with an `output` may have these.
        "reference": str,
        "format": str,
        # `expect` may give these.
        "numpy": FunctionPlan,
        "driver": str,
        # A kernel probe has these.
        "kernel": str,
        "runs": int,
        "printf": str | None,
        "implied": list[str],  # the features that the source uses
        "option sets": list[str],  # the program is built once with each
        "cases": list[LaunchPlan],
    },
    total=False,
)


def numbers_per_element(layout: LayoutPlan) -> int:
    return sum(member["lanes"] for member in layout["members"])


def size_in_bytes(argument: ArgumentPlan) -> int:
    return argument["count"] * argument["layout"]["size"]


def is_output(argument: ArgumentPlan) -> bool:
    return argument["role"] != "in"


def output_name(launch: LaunchPlan, argument: str, member: str = "") -> str:
    """Name an output, for messages and for the file that a baseline keeps it in."""
    name = f"{argument}.{member}" if member else argument
    return f"{name} ({launch['label']})" if launch["label"] else name
