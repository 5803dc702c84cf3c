"""What a recipe may say."""

import re
from typing import Annotated, Self

import psutil
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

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
from bisector.recipe.probe_schema import ProbeSpec


def _memory(value: object) -> int:
    text = str(value).strip()
    if text.endswith("%") and text[:-1].strip().isdecimal() and int(text[:-1]):
        return int(psutil.virtual_memory().total * int(text[:-1]) / 100)
    return parse_size(value)


def _release(version: str) -> str:
    if not re.fullmatch(r"\w[\w.+~:!-]{0,38}", version):
        raise ValueError(f"{version!r} is not a version; separate them with commas, as [1.0, 1.1]")
    return version


def _share(value: object) -> float:
    if not re.fullmatch(r"\d{1,4}(\.\d+)? ?%", str(value).strip()):
        raise ValueError(f"{value!r} is not a percentage; write it like 5%")
    return float(str(value).strip()[:-1]) / 100


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, dict) else value


def _project(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.+-]{0,28}", name) or name == "self":
        raise ValueError(f"{name!r} cannot name a project; use a short word, such as llvm")
    return name


def _named_probe(value: object) -> object:
    return {"use": value} if isinstance(value, str) else value


class SourceSpec(Spec):
    repo: str | None = None
    releases: list[Annotated[str, AfterValidator(_release)]] = Field(default_factory=list)
    good: str | None = None
    bad: str | None = None
    branch: str | None = None
    paths: OneOrMore[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.releases and self.repo:
            raise at_key("releases", "`releases` and `repo` exclude each other; keep one")
        if len(set(self.releases)) < len(self.releases):
            raise at_key("releases", "a release is listed twice; list each once, oldest first")
        return self


class WhenSpec(Spec):
    """All that it says must hold."""

    has: str | None = None
    missing: str | None = None
    contains: dict[str, Pattern] = Field(default_factory=dict)
    before: str | None = None
    after: str | None = None


class DebianSpec(Spec):
    """A system on which the steps work, for `doctor` to suggest."""

    suite: str
    packages: OneOrMore[str]
    mirror: str | None = None


class _HowSpec(Spec):
    root: str = ""
    wrapper: str = ""
    debian: DebianSpec | None = None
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


class BuildSpec(_HowSpec):
    steps: OneOrMore[str]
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


class IrSpec(Spec):
    """How the driver dumps one stage of a kernel's compilation."""

    stage: str = "the driver's dump"
    env: Variables = Field(default_factory=dict)
    files: str | None = None
    """A glob under the run's directory, which has `output` and `cache`. Without one, the output."""
    convert: str | None = None


class DriverSpec(Spec):
    library: str | None = None
    env: Variables = Field(default_factory=dict)
    device: str | None = None
    icd: str | None = None
    """An installed driver, where the recipe builds an application."""
    ir: Annotated[list[IrSpec], BeforeValidator(_one_or_more)] = Field(default_factory=list)
    workarounds: dict[str, Variables] = Field(default_factory=dict)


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
    build: BuildSpec
    driver: DriverSpec = Field(default_factory=DriverSpec)
    probes: dict[str, Annotated[ProbeSpec, BeforeValidator(_named_probe)]] = Field(
        default_factory=dict
    )
    stack: dict[Annotated[str, AfterValidator(_project)], ProjectSpec] = Field(default_factory=dict)
    recover: str | None = None
    hunt: HuntSpec = Field(default_factory=HuntSpec)
    limits: LimitsSpec = Field(default_factory=LimitsSpec)

    @model_validator(mode="after")
    def _patches_need_a_source(self) -> Self:
        if self.source.releases and any(how.patches for how in (self.build, *self.build.eras)):
            raise at_key("build", "a release has no source to patch; do that in a step")
        return self
