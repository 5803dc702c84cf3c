"""A probe's plan: its settings with every size, type and path worked out.

`recipe` makes a plan, and the worker carries it out. It is plain JSON, because it is sent to the
worker and to test hosts, and this module imports nothing that would slow the worker's start.

`explanation.json` stores the plan of a reduced kernel. So never rename a key, and make every new
key optional.
"""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

ArgumentKind = Literal["buffer", "scalar", "local", "image", "sampler"]
Role = Literal["in", "out", "inout"]
Fill = Literal["random", "index"]
ImageShape = Literal["array", "buffer"]
Number = int | float

CHANNEL_ORDERS = {
    "r": 0x10B0, "a": 0x10B1, "rg": 0x10B2, "ra": 0x10B3, "rgb": 0x10B4, "rgba": 0x10B5,
    "bgra": 0x10B6, "argb": 0x10B7, "intensity": 0x10B8, "luminance": 0x10B9, "rx": 0x10BA,
    "rgx": 0x10BB, "rgbx": 0x10BC, "depth": 0x10BD, "srgb": 0x10BF, "srgbx": 0x10C0,
    "srgba": 0x10C1, "sbgra": 0x10C2, "abgr": 0x10C3,
}  # fmt: skip
"""OpenCL's number for each, by its name in a probe file."""
CHANNEL_TYPES = {
    "snorm-int8": 0x10D0, "snorm-int16": 0x10D1, "unorm-int8": 0x10D2, "unorm-int16": 0x10D3,
    "unorm-short-565": 0x10D4, "unorm-short-555": 0x10D5, "unorm-int-101010": 0x10D6,
    "signed-int8": 0x10D7, "signed-int16": 0x10D8, "signed-int32": 0x10D9,
    "unsigned-int8": 0x10DA, "unsigned-int16": 0x10DB, "unsigned-int32": 0x10DC,
    "half-float": 0x10DD, "float": 0x10DE, "unorm-int24": 0x10DF, "unorm-int-101010-2": 0x10E0,
}  # fmt: skip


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


class TolerancePlan(TypedDict):
    """The probe's `compare` settings."""

    ulps: float
    abs: float
    rel: float
    signed_zeros: bool | None
    flush_denormals: bool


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
    compare: NotRequired[TolerancePlan]
    """It replaces the probe's, for this output."""
    format: NotRequired[list[str]]
    """An image's channel order and channel type, where they do not follow from its `type`."""
    shape: NotRequired[ImageShape]
    """An image that is an array has its number of layers as its last size."""
    within: NotRequired[str]
    """The buffer that this one is the same as, or a part of. It then has no contents of its own."""
    offset: NotRequired[int]
    """The buffer is a sub-buffer that starts this many bytes into its parent."""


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
        "offset": NotRequired[list[int]],
    },
)
"""One launch of one kernel. A probe has one for each kernel and each case of its sweep."""


class UndefinedName(TypedDict):
    """A name or a header that the kernel lacks, and the file and line of its first use."""

    name: str
    where: str
    switch: NotRequired[str]
    """The macro that turns on the includes which define it."""


class LinkPlan(TypedDict):
    """Further sources that are compiled one by one, and then linked with the kernel's."""

    files: list[list[str]]
    """Each is a path and its options."""
    options: str


FunctionPlan = list[str]
"""The path of a Python file, and the name of a function in it."""


class AbsentGpuPlan(TypedDict):
    """How to compile for a GPU that is not there. `recipe/absent_gpus.py` has the meanings."""

    name: str
    offline: bool
    vars: dict[str, str]
    ir: NotRequired[list[dict[str, object]]]
    function: NotRequired[FunctionPlan]
    measure: NotRequired[str]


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
        # A kernel probe may have these.
        "link": LinkPlan,
        "programs": list[list[str]],  # each is a path and its options
        "absent gpu": AbsentGpuPlan,
        "undefined": list[UndefinedName],
        "missing headers": list[UndefinedName],
        "compile only": bool,
        "captured": bool,  # the launch is one that an application made
        "depends on the device": str,  # the file to read again, once the device is known
        "own checks": bool,  # a piglit header gives the inputs and the expected values
        "sizes given": bool,  # only the arguments are made up
        "fixed groups": list[str],  # the kernels that require a work-group size
        "unreadable": str,  # why no kernel was found, for the case that the driver compiles it
    },
    total=False,
)


def numbers_per_element(layout: LayoutPlan) -> int:
    return sum(member["lanes"] for member in layout["members"])


def size_in_bytes(argument: ArgumentPlan) -> int:
    return argument["count"] * argument["layout"]["size"]


def is_output(argument: ArgumentPlan) -> bool:
    return argument["role"] != "in" and "within" not in argument


def output_name(launch: LaunchPlan, argument: str, member: str = "") -> str:
    """Name an output, for messages and for the file that a baseline keeps it in."""
    name = f"{argument}.{member}" if member else argument
    return f"{name} ({launch['label']})" if launch["label"] else name
