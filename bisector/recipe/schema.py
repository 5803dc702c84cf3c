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


class _HowSpec(Spec):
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


class DriverSpec(Spec):
    library: str | None = None
    env: Variables = Field(default_factory=dict)
    device: str | None = None


class LimitsSpec(Spec):
    first_timeout: Time = 600.0
    memory: Annotated[int, BeforeValidator(_memory)] = Field(default_factory=lambda: _memory("80%"))
    log: Size = 10_000_000
    store: Size = 20_000_000_000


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
    limits: LimitsSpec = Field(default_factory=LimitsSpec)

    @model_validator(mode="after")
    def _patches_need_a_source(self) -> Self:
        if self.source.releases and any(how.patches for how in (self.build, *self.build.eras)):
            raise at_key("build", "a release has no source to patch; do that in a step")
        return self
