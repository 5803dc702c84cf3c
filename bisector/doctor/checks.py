"""Each check looks at one thing, and says what follows if it is not there."""

import ctypes.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from bisector.building.plans import Plan
from bisector.errors import BisectError
from bisector.history.git import Git
from bisector.process import Sandbox
from bisector.recipe import Recipe

_ROOM = 5 << 30
_OPTIONAL = {"ccache": "clean builds will be slow", "gdb": "hangs will have no backtrace"}


@dataclass(frozen=True)
class Finding:
    """A `problem` stops a bisection. A `warning` makes it slower or tells less."""

    level: Literal["ok", "warning", "problem"]
    text: str
    tool: str | None = None
    """What to install."""


def examine(recipe: Recipe | None = None, work_dir: Path | None = None) -> list[Finding]:
    """Changes nothing, and contacts no repository."""
    findings = [*_tools(), *_opencl(), _disk(work_dir or user_cache_path("bisect-driver"))]
    return findings + ([*_requirements(recipe), *_source(recipe)] if recipe else [])


def _tools() -> Iterator[Finding]:
    for tool, loss in ({"git": ""} | _OPTIONAL).items():
        if shutil.which(tool):
            yield Finding("ok", f"{tool} is installed")
        elif loss:
            yield Finding("warning", f"{tool} is missing, so {loss}", tool)
        else:
            yield Finding("problem", f"{tool} is missing", tool)
    if Sandbox.works():
        yield Finding("ok", "bubblewrap works, so builds are confined")
    elif shutil.which("bwrap"):
        yield Finding("warning", "bubblewrap may not make namespaces, so builds are not confined")
    else:
        yield Finding("warning", "bubblewrap is missing, so builds are not confined", "bwrap")


def _opencl() -> Iterator[Finding]:
    command = [sys.executable, "-Pc", "import pyopencl"]
    run = subprocess.run(command, capture_output=True, errors="replace")
    if run.returncode:
        yield Finding("problem", f"pyopencl cannot be imported: {run.stderr.strip()[-200:]}")
    else:
        yield Finding("ok", "pyopencl and its loader can be imported")
    if ctypes.util.find_library("OpenCL"):
        yield Finding("ok", "the system has an OpenCL loader")
    else:
        text = "the system has no OpenCL loader, which applications need as probes"
        yield Finding("warning", text, "libOpenCL")
    nodes = [path for name in ("dri/renderD*", "kfd", "nvidia[0-9]*") for path in _dev(name)]
    for node in nodes:
        if os.access(node, os.R_OK | os.W_OK):
            yield Finding("ok", f"{node} can be opened")
        else:
            yield Finding("warning", f"{node} cannot be opened; join its group, usually `render`")
    if not nodes:
        yield Finding("warning", "there is no GPU device file, so only CPU drivers can run")


def _dev(pattern: str) -> list[Path]:
    return sorted(Path("/dev").glob(pattern))


def _disk(work: Path) -> Finding:
    place = next(path for path in (work.absolute(), *work.absolute().parents) if path.exists())
    if not os.access(place, os.W_OK):
        return Finding("problem", f"{place} cannot be written to; give another --work-dir")
    free = shutil.disk_usage(place).free
    return Finding("ok" if free > _ROOM else "warning", f"{place} has {free >> 30} GiB free")


def _requirements(recipe: Recipe) -> Iterator[Finding]:
    """With eras, which tools are needed depends on the range, so none is sure to be."""
    eras = recipe.spec.build.eras
    varies = any("requires" in era.model_fields_set for era in eras)
    plans = [Plan(recipe, numbers, {}) for numbers in [(), *((n,) for n in range(len(eras)))]]
    lacks = [{text: tool for tool, text in plan.problems()} for plan in plans]
    level: Literal["warning", "problem"] = "warning" if varies and not all(lacks) else "problem"
    for text, tool in {text: tool for lack in lacks for text, tool in lack.items()}.items():
        yield Finding(level, text, tool if "is missing" in text else None)
    if not any(lacks):
        yield Finding("ok", f"every tool that {recipe.name} requires is there")


def _source(recipe: Recipe) -> Iterator[Finding]:
    if recipe.spec.source.releases:
        return
    try:
        origin = recipe.origin
        if not isinstance(origin, Path):
            return
        git = Git(origin, {})
    except BisectError as error:
        yield Finding("problem", str(error))
        return
    for revision, where in (recipe.setting(key) for key in ("good", "bad", "branch")):
        name = revision or "HEAD"
        if git.maybe("rev-parse", "--verify", "--end-of-options", name) is None:
            yield Finding("problem", f"{where}: unknown revision {name!r} in {origin}")
        elif revision:
            yield Finding("ok", f"{name} is in {origin}")
