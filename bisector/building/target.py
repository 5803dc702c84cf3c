"""What gets built, as plain data that can be sent to another machine."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisector.layout import InWork
from bisector.process import System

OWN = ""
"""The name of the recipe's own project, as opposed to those of its stack."""


@dataclass(frozen=True)
class Target:
    """One commit or release of one project, and how to build it."""

    project: str
    commit: str
    key: str
    plan: str
    """The key of its plan. Targets with the same plan can share a build directory."""
    steps: Sequence[str]
    env: Mapping[str, str]
    patches: Sequence[Path | str]
    submodules: bool | Sequence[str]
    timeout: float
    writable: Sequence[Path]
    system: System
    toolchains: Sequence[Path]
    """The directories of the system that were fetched into the cache."""
    files: Sequence[Path]
    """What the steps read besides the source, as far as the recipe tells."""
    inherited: Mapping[str, str]
    """Those of the user's variables that are part of the key."""
    required: Sequence[str]
    precompile: Sequence[str] = ()


@dataclass(frozen=True)
class BuildRequest:
    """One attempt to build a target."""

    target: Target
    clean: bool
    dependencies: Sequence[str] = ()
    """The manifests of the installs that it is built against."""
    keep_trees: bool = False
    """A probe wants the source and build directories too."""
    unreachable: Collection[str] = ()
    """The sources of submodules that could not be fetched, and are not tried again."""
    unoptimised: bool = False
    """If the build is incremental, files that get precompiled headers may get `-O0` too."""


def places(work: Path, project: str = OWN) -> dict[str, Path]:
    """Give `$SOURCE_DIR`, `$BUILD_DIR` and `$PREFIX`. The projects of a stack share the last."""
    home = work / InWork.STACK / project if project else work
    return {
        "SOURCE_DIR": home / InWork.SOURCE,
        "BUILD_DIR": home / InWork.BUILD,
        "PREFIX": work / InWork.PREFIX,
    }
