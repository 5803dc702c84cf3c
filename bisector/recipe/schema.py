"""What a recipe may say."""

import re
from datetime import date
from typing import Annotated, Literal, Self

import psutil
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    WrapValidator,
    model_validator,
)

from bisector.recipe.fields import (
    FORMAT,
    OneOrMore,
    Pattern,
    Size,
    Spec,
    Time,
    Variables,
    Version,
    at_key,
    parse_size,
)
from bisector.recipe.probe_schema import IrSpec, ProbeSpec


def _memory(value: object) -> int:
    text = str(value).strip()
    if text.endswith("%") and text[:-1].strip().isdecimal() and int(text[:-1]):
        return int(psutil.virtual_memory().total * int(text[:-1]) / 100)
    return parse_size(value)


def _text_like(pattern: str, problem: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} {problem}")
        return text

    return AfterValidator(check)


_RELEASE = _text_like(
    r"\w[\w.+~:!-]{0,38}", "is not a version; separate them with commas, as [1.0, 1.1]"
)
_PROJECT = _text_like(
    r"(?!self$)[A-Za-z0-9][\w.+-]{0,28}", "cannot name a project; use a short word, such as llvm"
)
_TOOL_VERSION = _text_like(r"\d+(\.\d+)*", "is not a version; write it like 15 or 3.8")
_BOUNDS = _text_like(
    r"(\s*([<>]=?|[=!]=)\s*\d+(\.\d+)*\s*,?)+",
    "bounds no version; write it like '>=20.3,<25', in quotes",
)


def _share(value: object) -> float:
    if not re.fullmatch(r"\d{1,4}(\.\d+)? ?%", str(value).strip()):
        raise ValueError(f"{value!r} is not a percentage; write it like 5%")
    return float(str(value).strip()[:-1]) / 100


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, dict) else value


def _submodules(value: object) -> object:
    if not isinstance(value, str):
        return value
    words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
    return words.get(value.lower(), [value])


def _day(value: object) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"{value!r} is not a date; write it like 2016-02-14") from None


def _match_spec(text: str) -> str:
    if not re.match(r"\s*[\w$]", text):
        raise ValueError(f"{text!r} names no package; put an entry that has a comma in quotes")
    if "::" in text.removeprefix("conda-forge::"):
        raise ValueError(f"{text!r} names a channel, and only conda-forge is used; leave it out")
    return text.removeprefix("conda-forge::")


ToolVersion = Annotated[str, _TOOL_VERSION]
MatchSpec = Annotated[str, AfterValidator(_match_spec)]


def _named_probe(value: object) -> object:
    return {"use": value} if isinstance(value, str) else value


class ReleaseCommand(Spec):
    """Shell text that prints the releases, one to a line and oldest first."""

    command: str


class ReleaseChannel(Spec):
    """Every version of a package of conda-forge."""

    conda: str
    start: str | None = None
    """The older end of a search that names none. By default it is the oldest."""


_Versions = list[Annotated[str, _RELEASE]]


def _list_or_command(value: object, _: object) -> object:
    """Check only the form that was written, so that an error does not speak of the other."""
    if isinstance(value, dict):
        return (ReleaseChannel if "conda" in value else ReleaseCommand).model_validate(value)
    return TypeAdapter(_Versions).validate_python(value)


class BuiltFromSpec(Spec):
    """The recipe that builds a release's source, and the revision that a version stands for."""

    recipe: str
    tag: str = "v$UPSTREAM"
    tags: dict[str, str] = Field(default_factory=dict)
    """The versions whose revisions do not follow `tag`."""
    vars: dict[str, Pattern] = Field(default_factory=dict)
    """The entry counts only if these variables match."""


class PinSpec(Spec):
    """Another project's revision, as a file of the source names it. The steps build that one."""

    file: str
    pattern: Pattern
    """Its first group is the revision."""
    repo: str

    @model_validator(mode="after")
    def _has_a_group(self) -> Self:
        if not re.compile(self.pattern).groups:
            raise at_key("pattern", r"put the revision in parentheses, as in 'revision: (\S+)'")
        return self


class SourceSpec(Spec):
    repo: str | None = None
    releases: Annotated[
        _Versions | ReleaseCommand | ReleaseChannel, WrapValidator(_list_or_command)
    ] = Field(default_factory=list)
    more: str | None = None
    """Where more releases are, for a user who finds only one."""
    good: str | None = None
    bad: str | None = None
    branch: str | None = None
    paths: OneOrMore[str] = Field(default_factory=list)
    submodules: Annotated[bool | list[str], BeforeValidator(_submodules)] = True
    pins: dict[Annotated[str, _PROJECT], PinSpec] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.releases and self.repo:
            raise at_key("releases", "`releases` and `repo` exclude each other; keep one")
        if isinstance(self.releases, list) and len(set(self.releases)) < len(self.releases):
            raise at_key("releases", "a release is listed twice; list each once, oldest first")
        return self


class WhenSpec(Spec):
    """The commits that an era covers. Every condition must hold."""

    has: str | None = None
    missing: str | None = None
    contains: dict[str, Pattern] = Field(default_factory=dict)
    lacks: dict[str, Pattern] = Field(default_factory=dict)
    version_in: dict[str, Annotated[str, _BOUNDS]] = Field(default_factory=dict)
    before: str | None = None
    after: str | None = None
    older_than: Annotated[date, BeforeValidator(_day)] | None = None
    vars: dict[str, Pattern] = Field(default_factory=dict)


class DebianSpec(Spec):
    """A root in which the steps work."""

    suite: str
    packages: OneOrMore[str]
    mirror: str | None = None


class ToolchainSpec(Spec):
    """Versions of one tool that can be fetched, where the machine has none that fits."""

    tool: str
    versions: OneOrMore[ToolVersion]
    conda: OneOrMore[MatchSpec] = Field(default_factory=list)
    debian: DebianSpec | None = None
    provides: dict[str, ToolVersion] = Field(default_factory=dict)
    """The versions of other tools that come with it."""
    env: Variables = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.conda) == bool(self.debian):
            raise ValueError("needs either `conda` or `debian`")
        return self


class _HowSpec(Spec):
    root: str = ""
    wrapper: str = ""
    debian: DebianSpec | None = None
    conda: OneOrMore[MatchSpec] = Field(default_factory=list)
    toolchains: list[ToolchainSpec] = Field(default_factory=list)
    machine_check: str = ""
    bounds: Variables = Field(default_factory=dict)
    tools: Variables = Field(default_factory=dict)
    requires: OneOrMore[str] = Field(default_factory=list)
    env: Variables = Field(default_factory=dict)
    patches: OneOrMore[str] = Field(default_factory=list)
    timeout: Time = 6 * 3600.0
    writable: OneOrMore[str] = Field(default_factory=list)
    files: OneOrMore[str] = Field(default_factory=list)


class EraSpec(_HowSpec):
    when: WhenSpec
    steps: OneOrMore[str] = Field(default_factory=list)
    vars: Variables = Field(default_factory=dict)
    refuse: str = ""


class BuildSpec(_HowSpec):
    steps: OneOrMore[str]
    precompile: OneOrMore[str] = Field(default_factory=list)
    """The starts of the names of C++ headers that never change, such as `llvm/`."""
    eras: list[EraSpec] = Field(default_factory=list)

    @property
    def every_era(self) -> list[_HowSpec]:
        return [self, *self.eras]


class ProjectSpec(Spec):
    """One of a stack."""

    recipe: str | None = None
    build: BuildSpec | None = None
    repo: str | None = None
    vars: Variables = Field(default_factory=dict)
    needs: OneOrMore[str] | None = None
    at: str | None = None
    follow: str | None = None
    good: str | None = None
    bad: str | None = None

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if not self.recipe and not (self.build and self.repo):
            raise ValueError("needs a `recipe`, or a `repo` and a `build`")
        return self


class DriverSpec(Spec):
    library: str | None = None
    env: Variables = Field(default_factory=dict)
    device: str | None = None
    icd: str | None = None
    """An installed driver, where the recipe builds an application."""
    ir: Annotated[list[IrSpec], BeforeValidator(_one_or_more)] = Field(default_factory=list)
    workarounds: dict[str, Variables] = Field(default_factory=dict)
    gpu: Literal["intel", "amd", "nvidia", "none"] = "none"
    """The maker of the GPU without which the driver has no device."""
    absent_gpus: OneOrMore[str] = Field(default_factory=list)
    """The files that say how it compiles for a GPU that is not there, or shipped ones' names."""
    compiler: OneOrMore[str] = Field(default_factory=list)
    """Globs for the names of its compiler's libraries, which a run must load from the build."""
    names: OneOrMore[str] = Field(default_factory=list)
    """What people call the driver and its packages."""
    prints_version: OneOrMore[Pattern] = Field(default_factory=list)
    """Where the device's answers, as clinfo shows them, have its version: in the first group."""
    built_by: str = ""
    """The project of the stack that installs the driver. Probes run with its toolchain."""
    overlay: bool = False
    """Probes see the prefix's files at `/`, as if its packages were installed."""


class RegressionSpec(Spec):
    """A known regression, for anybody to bisect."""

    about: str
    probe: str
    good: str
    bad: str


class HuntSpec(Spec):
    fails: OneOrMore[str] = Field(default_factory=list)
    flakes: OneOrMore[str] = Field(default_factory=list)
    skips: OneOrMore[str] = Field(default_factory=list)
    threshold: Annotated[float, BeforeValidator(_share)] = 0.03
    notify: str | None = None


class LimitsSpec(Spec):
    first_timeout: Time = 600.0
    memory: Annotated[int, BeforeValidator(_memory)] = Field(default_factory=lambda: _memory("80%"))
    log: Size = 10_000_000
    store: Size = 20_000_000_000
    silence: Time = 30.0
    recovery: Time = 600.0


class RecipeSpec(Spec):
    version: Version = FORMAT
    extends: str | None = None
    name: str | None = None
    about: str | None = None
    vars: Variables = Field(default_factory=dict)
    source: SourceSpec = Field(default_factory=SourceSpec)
    built_from: Annotated[list[BuiltFromSpec], BeforeValidator(_one_or_more)] = Field(
        default_factory=list
    )
    build: BuildSpec
    driver: DriverSpec = Field(default_factory=DriverSpec)
    probes: dict[str, Annotated[ProbeSpec, BeforeValidator(_named_probe)]] = Field(
        default_factory=dict
    )
    regressions: dict[str, RegressionSpec] = Field(default_factory=dict)
    sanity: str | None = None
    """The probe that any working build passes, or `none`."""
    stack: dict[Annotated[str, _PROJECT], ProjectSpec] = Field(default_factory=dict)
    recover: str | None = None
    hunt: HuntSpec = Field(default_factory=HuntSpec)
    limits: LimitsSpec = Field(default_factory=LimitsSpec)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.driver.built_by not in ("", *self.stack):
            raise at_key("driver", f"`built-by`: the stack has no project {self.driver.built_by}")
        if self.built_from and not self.source.releases:
            raise at_key("built-from", "`built-from` is for a recipe of releases; remove it")
        if self.source.releases and any(how.patches for how in self.build.every_era):
            raise at_key("build", "a release has no source to patch; do that in a step")
        return self
