"""Parse `--against`, which names what an installed driver is compared with."""

from dataclasses import dataclass

from bisector.errors import InputError
from bisector.recipe import Probe


@dataclass(frozen=True)
class OtherDriver:
    """A second driver that runs the same probe."""

    text: str
    """Its `.icd` file or its library."""


@dataclass(frozen=True)
class BuildOptions:
    """Options with which the same driver builds the probe's kernels."""

    text: str


Against = OtherDriver | BuildOptions


def parse_against(text: str | None, probe: Probe) -> Against | None:
    """Read text that starts with `-` as build options, and any other text as a driver."""
    if text is None:
        return None
    if not text.startswith("-"):
        return OtherDriver(text)
    if not probe.in_worker:
        raise InputError("--against: build options need a kernel or a Python probe; name a driver")
    return BuildOptions(text)
