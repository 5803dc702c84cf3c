"""What gets built, as plain data that can be sent to another machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisector.process import System

OWN = ""
"""The recipe's own project, as opposed to those of its stack."""


@dataclass(frozen=True)
class Target:
    """One commit or release of one project, and how to build it."""

    project: str
    commit: str
    key: str
    plan: str
    """Targets with the same plan can share a build directory."""
    steps: Sequence[str]
    env: Mapping[str, str]
    patches: Sequence[Path | str]
    timeout: float
    writable: Sequence[Path]
    system: System
    files: Sequence[Path]
    """What the steps read besides the source, as far as the recipe tells."""
    inherited: Mapping[str, str]
    """Those of the user's variables that are part of the key."""
    required: Sequence[str]
    tools: Mapping[str, str]
    """The variables of `build.tools`."""


@dataclass(frozen=True)
class Order:
    """One attempt at a target."""

    target: Target
    clean: bool
    beneath: Sequence[str] = ()
    """The manifests of the installs that it is built against."""
    trees: bool = False
    """A probe wants the source and build directories too."""


def places(work: Path, project: str = OWN) -> dict[str, Path]:
    """`$SOURCE_DIR`, `$BUILD_DIR` and `$PREFIX`. The projects of a stack share the last."""
    home = work / "stack" / project if project else work
    return {"SOURCE_DIR": home / "source", "BUILD_DIR": home / "build", "PREFIX": work / "prefix"}
