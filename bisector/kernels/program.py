"""What a compiler has found in a kernel's source."""

from dataclasses import dataclass, field

from bisector.kernels.cl_types import Layout
from bisector.probe_plan import UndefinedName


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel. For a pointer, `type` is what it points to."""

    name: str
    type: str
    pointer: bool
    local: bool
    read_only: bool
    constant: bool = False
    layout: Layout | None = None
    """Only a struct or a union has one."""


@dataclass(frozen=True)
class Kernel:
    """A kernel's signature and code."""

    name: str
    parameters: tuple[Parameter, ...] | None
    """None for a kernel that the probe names and the compiler does not see."""
    group: tuple[int, ...] | None = None
    """The work-group size that it requires."""
    code: str = field(default="", compare=False)
    """It and the functions that it calls, with all macros expanded."""
    conditional: bool = field(default=False, compare=False)
    """It is only there with macros that the options do not define. A device might."""


@dataclass(frozen=True)
class Program:
    """What the compiler found in one source."""

    kernels: dict[str, Kernel]
    undefined: list[UndefinedName]
    first_error: str
    places: dict[str, range] = field(default_factory=dict)
    """The bytes of the source that define each function. Those in headers are not listed."""
    missing_headers: list[UndefinedName] = field(default_factory=list)
    tests_the_device: bool = False
    """It has an `#if` on a macro that depends on the device."""
    variables: list[str] = field(default_factory=list)
    """Those that keep their values from one launch to the next."""

    @property
    def structs(self) -> dict[str, Layout]:
        parameters = [each for kernel in self.kernels.values() for each in kernel.parameters or ()]
        return {each.type: each.layout for each in parameters if each.layout}
