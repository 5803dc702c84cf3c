"""What a recipe may say."""

from typing import Annotated

import psutil
from pydantic import BeforeValidator, Field

from bisector.recipe.fields import FORMAT, OneOrMore, Size, Spec, Time, Variables, Version
from bisector.recipe.fields import parse_size as _parse_size
from bisector.recipe.probe_schema import ProbeSpec


def _memory(value: object) -> int:
    text = str(value).strip()
    if text.endswith("%") and text[:-1].strip().isdecimal() and int(text[:-1]):
        return int(psutil.virtual_memory().total * int(text[:-1]) / 100)
    return _parse_size(value)


def _named_probe(value: object) -> object:
    return {"use": value} if isinstance(value, str) else value


class SourceSpec(Spec):
    repo: str | None = None
    good: str | None = None
    bad: str | None = None
    branch: str | None = None
    paths: OneOrMore[str] = Field(default_factory=list)


class BuildSpec(Spec):
    steps: OneOrMore[str]
    requires: OneOrMore[str] = Field(default_factory=list)
    env: Variables = Field(default_factory=dict)
    timeout: Time = 6 * 3600.0
    writable: OneOrMore[str] = Field(default_factory=list)
    files: OneOrMore[str] = Field(default_factory=list)


class DriverSpec(Spec):
    library: str | None = None
    env: Variables = Field(default_factory=dict)
    device: str | None = None


class LimitsSpec(Spec):
    first_timeout: Time = 600.0
    memory: Annotated[int, BeforeValidator(_memory)] = Field(default_factory=lambda: _memory("80%"))
    log: Size = 10_000_000


class RecipeSpec(Spec):
    version: Version = FORMAT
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
