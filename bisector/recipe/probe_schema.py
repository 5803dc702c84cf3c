"""What a probe may say, in a file of its own or inside a recipe.

The names of the attributes are part of stored keys, so they are never changed.
"""

import re
from typing import Annotated, Literal, Self, TypeVar, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from bisector.probe_plan import ArgumentKind, Fill, ImageShape, Role
from bisector.recipe.fields import (
    FORMAT,
    OneOrMore,
    Pattern,
    Spec,
    Time,
    Variables,
    Version,
    at_key,
)
from bisector.suites import SUITES
from bisector.suites.suite import Suite

ProbeKind = Literal["use", "command", "kernel", "python", "piglit", "cts"]
KINDS: tuple[ProbeKind, ...] = get_args(ProbeKind)
ARGUMENT_KINDS: tuple[ArgumentKind, ...] = get_args(ArgumentKind)

_KINDS_THAT_TAKE: dict[str, tuple[ProbeKind, ...]] = {
    "entry": ("kernel",),
    "args": ("kernel",),
    "structs": ("kernel",),
    "global_": ("kernel",),
    "local": ("kernel",),
    "offset": ("kernel",),
    "link": ("kernel",),
    "programs": ("kernel",),
    "measure": ("kernel",),
    "sweep": ("kernel",),
    "runs": ("kernel",),
    "options": ("kernel", "python"),
    "expect": ("kernel", "python"),
    "needs": ("kernel", "python"),
    "seed": ("kernel", "python"),
    "junit": ("command",),
    "output": ("command",),
    "compile_only": ("kernel", "python", "command"),
}
"""A setting that is not listed here is for every kind of probe."""

_DATA_SETTINGS = {"role", "fill", "range", "value", "file", "flags"}
_ARGUMENT_SETTINGS: dict[ArgumentKind, set[str]] = {
    "buffer": _DATA_SETTINGS | {"count", "align", "guard", "within", "offset"},
    "image": _DATA_SETTINGS | {"size", "format", "shape"},
    "scalar": {"value", "file"},
    "local": {"count"},
    "sampler": set(),
}
_LARGEST_ALIGNMENT = 1 << 24
"""Aligning a buffer wastes up to twice this many bytes."""

KeyT = TypeVar("KeyT", bound=str)


def _one_of(spec: Spec, keys: tuple[KeyT, ...]) -> KeyT:
    """Return the one key among these that is given. Any other number of them is an error."""
    given = [key for key in keys if getattr(spec, key) is not None]
    if len(given) > 1:
        raise at_key(given[1], f"`{given[0]}` and `{given[1]}` exclude each other; keep one")
    if not given:
        raise ValueError(f"needs one of: {', '.join(keys)}")
    return given[0]


class IrSpec(Spec):
    """How the driver dumps one stage of a kernel's compilation."""

    stage: str = "the driver's dump"
    env: Variables = Field(default_factory=dict)
    files: str | None = None
    """A glob under the run's directory, which has `output` and `cache`. Without one, the output."""
    convert: str | None = None


class MetricSpec(Spec):
    pattern: Pattern | None = None
    better: Literal["higher", "lower"]

    @field_validator("pattern")
    @classmethod
    def _has_a_group(cls, pattern: str) -> str:
        if not re.compile(pattern).groups:
            raise ValueError("put the number in parentheses, as in 'speed: ([0-9.]+)'")
        return pattern


class CompareSpec(Spec):
    """Elements match if they are within any of the tolerances."""

    ulps: Annotated[float, Field(ge=0)] = 0
    abs: Annotated[float, Field(ge=0)] = 0
    rel: Annotated[float, Field(ge=0)] = 0
    signed_zeros: bool | None = None
    """Whether -0 differs from +0. It does by default only where there is no tolerance."""
    flush_denormals: bool = False


class ExpectSpec(Spec):
    values: dict[str, OneOrMore[str]] = Field(default_factory=dict)
    files: dict[str, str] = Field(default_factory=dict)
    numpy: str | None = None
    printf: str | None = None
    good: bool = False
    options: str | None = None
    driver: str | None = None
    device: str | None = None

    @property
    def another_run(self) -> bool:
        return any(value is not None for value in (self.options, self.driver, self.device))

    @model_validator(mode="after")
    def _one_reference_run(self) -> Self:
        if self.good and self.another_run:
            raise at_key("good", "`good` excludes `options`, `driver` and `device`; keep one")
        return self


class OutputSpec(Spec):
    file: str
    reference: str | None = None
    """Without one, the good end's file."""
    type: str | None = None
    """For raw bytes. Without one, `.npy` or text."""


class LinkSpec(Spec):
    files: dict[str, str] = Field(default_factory=dict)
    """Further sources, each with its options."""
    options: str = ""


class ArgumentSpec(Spec):
    buffer: str | None = None
    scalar: str | None = None
    local: str | None = None
    image: str | None = None
    sampler: OneOrMore[str] | None = None
    count: str | None = None
    size: OneOrMore[str] | None = None
    role: Role = "in"
    fill: Fill = "random"
    range: tuple[str, str] | None = None
    value: OneOrMore[str] | None = None
    file: str | None = None
    flags: OneOrMore[str] = Field(default_factory=list)
    align: Annotated[int, Field(gt=0, le=_LARGEST_ALIGNMENT)] | None = None
    guard: bool = True
    within: str | None = None
    offset: Annotated[int, Field(ge=0, le=1 << 40)] | None = None
    format: tuple[str, str] | None = None
    shape: ImageShape | None = None

    @property
    def kind(self) -> ArgumentKind:
        return _one_of(self, ARGUMENT_KINDS)

    @property
    def type_name(self) -> str:
        """The type of one element. A sampler has none."""
        return self.buffer or self.scalar or self.local or self.image or ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if extra := sorted(self.model_fields_set - _ARGUMENT_SETTINGS[self.kind] - {self.kind}):
            raise at_key(extra[0], f"a {self.kind} takes no `{extra[0]}`; remove it")
        sources = [
            key for key in ("value", "file", "fill", "range") if key in self.model_fields_set
        ]
        if sources and self.role == "out":
            raise at_key(sources[0], "an output is filled with poison; use `role: inout`")
        if sources and self.within:
            raise at_key(sources[0], f"the contents are those of `{self.within}`; remove it")
        if len(sources) > 1 and sources[0] != "fill":
            raise at_key(sources[1], f"`{sources[0]}` already gives the contents; keep one")
        return self


def _expectation(value: object) -> object:
    return {"good": "true"} if value == "good" else value


def _lines(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value)
    return value


class ProbeSpec(Spec):
    version: Version = FORMAT
    about: str | None = None

    use: str | None = None
    command: str | None = None
    kernel: str | None = None
    python: str | None = None
    piglit: Annotated[str, BeforeValidator(_lines)] | None = None
    """The names of tests, one a line. `*` stands for any text."""
    cts: str | None = None

    timeout: Time | None = None
    good_if: Pattern | None = None
    bad_if: Pattern | None = None
    skip_if: Pattern | None = None
    must_print: Pattern | None = None
    metric: MetricSpec | None = None
    env: Variables = Field(default_factory=dict)
    files: OneOrMore[str] = Field(default_factory=list)
    compare: CompareSpec = Field(default_factory=CompareSpec)

    junit: str | None = None
    output: OutputSpec | None = None

    options: str = ""
    needs: OneOrMore[str] = Field(default_factory=list)
    seed: Annotated[int, Field(ge=0)] = 0
    expect: Annotated[ExpectSpec, BeforeValidator(_expectation)] | None = None

    entry: str | None = None
    compile_only: bool = False
    compile_for: str | None = None
    measure: str | None = None
    """With `compile_for`: what is counted in the code that comes out."""
    programs: dict[str, str] = Field(default_factory=dict)
    """Further sources that are only built, each by itself and with its options."""
    structs: dict[str, dict[str, str]] = Field(default_factory=dict)
    args: dict[str, ArgumentSpec] | None = None
    global_: OneOrMore[str] | None = None
    local: OneOrMore[str] | None = None
    offset: OneOrMore[Annotated[int, Field(ge=0)]] | None = None
    link: LinkSpec | None = None
    sweep: dict[str, OneOrMore[str]] = Field(default_factory=dict)
    runs: Annotated[int, Field(ge=1)] = 1

    @property
    def kind(self) -> ProbeKind:
        return _one_of(self, KINDS)

    @property
    def suite(self) -> Suite | None:
        return next((suite for key, suite in SUITES.items() if getattr(self, key)), None)

    @property
    def shell_command(self) -> str:
        """The shell text that the probe runs. It is empty for a probe that the worker runs."""
        suite = self.suite
        return (suite and suite.command) or self.command or self.cts or ""

    @property
    def results_file(self) -> str:
        """Where a suite writes its results, under $OUTPUT_DIR."""
        suite = self.suite
        return (suite and suite.results_file) or self.junit or ""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind == "use":
            return self  # checked once it is merged with what it names
        for name in sorted(self.model_fields_set):
            kinds = _KINDS_THAT_TAKE.get(name, KINDS)
            if self.kind not in kinds:
                key = name.strip("_").replace("_", "-")
                raise at_key(key, f"`{key}` is only for a {' or '.join(kinds)} probe; remove it")
        if self.measure and not self.compile_for:
            raise at_key("measure", "`measure` is about one GPU's code; name it with `compile-for`")
        if self.metric and not self.metric.pattern and self.kind not in ("python", "kernel"):
            raise at_key("metric", "the metric needs a `pattern` that finds it in the output")
        return self
