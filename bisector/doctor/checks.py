"""Check this machine and the test host, and say what each missing thing means for a run."""

import ctypes.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from bisector.building.objects import Objects
from bisector.doctor.check_result import CheckResult, Level
from bisector.doctor.drivers import examine_drivers
from bisector.doctor.needs import examine_recipe
from bisector.errors import BisectError
from bisector.probing.device import gpu_files
from bisector.process import bubblewrap
from bisector.recipe import LimitsSpec, Recipe
from bisector.remote.agent import Agent
from bisector.remote.host import Host
from bisector.workspace.options import Options
from bisector.workspace.workdir import default_work_dir

_ENOUGH_FREE_BYTES = 5 << 30
"""With less free space than this, a driver's clone and builds may well fill the disk."""
_ERROR_CHARACTERS = 200
"""Only the end of a traceback is shown, since that names the error."""
_OPTIONAL = {"ccache": "clean builds will be slow", "gdb": "hangs will have no backtrace"}
"""The tools that a run can do without, and what happens when each is missing."""


def examine(recipe: Recipe | None, options: Options) -> list[CheckResult]:
    """Run every check. This changes nothing on this machine, and contacts no repository."""
    work = (options.work_dir or user_cache_path("bisect-driver")).expanduser()
    findings = [*_tools(), *_opencl(), _disk(work)]
    if options.host:
        if recipe and not options.work_dir:
            work = default_work_dir(recipe)
        findings += _host(options.host, work)
    else:
        findings += _devices(
            {str(node): os.access(node, os.R_OK | os.W_OK) for node in gpu_files()}
        )
    if recipe:
        findings += examine_recipe(recipe, options)
    elif not options.host:
        findings += examine_drivers()
    return findings


def _tools() -> Iterator[CheckResult]:
    for tool, loss in ({"git": ""} | _OPTIONAL).items():
        if shutil.which(tool):
            yield CheckResult("ok", f"{tool} is installed")
        elif loss:
            yield CheckResult("warning", f"{tool} is missing, so {loss}", tool)
        else:
            yield CheckResult("problem", f"{tool} is missing", tool)
    if bubblewrap():
        yield CheckResult("ok", "bubblewrap works, so builds are confined")
    elif shutil.which("bwrap"):
        yield CheckResult(
            "warning", "bubblewrap may not make namespaces, so builds are not confined"
        )
    else:
        yield CheckResult("warning", "bubblewrap is missing, so builds are not confined", "bwrap")


def _opencl() -> Iterator[CheckResult]:
    command = [sys.executable, "-Pc", "import pyopencl"]
    run = subprocess.run(command, capture_output=True, errors="replace")
    if run.returncode:
        said = run.stderr.strip()[-_ERROR_CHARACTERS:]
        yield CheckResult("problem", f"pyopencl cannot be imported: {said}")
    else:
        yield CheckResult("ok", "pyopencl and its loader can be imported")
    if ctypes.util.find_library("OpenCL"):
        yield CheckResult("ok", "the system has an OpenCL loader")
    else:
        text = "the system has no OpenCL loader, which applications need as probes"
        yield CheckResult("warning", text, "libOpenCL")


def _devices(nodes: dict[str, bool], where: str = "") -> Iterator[CheckResult]:
    """Report on the GPU device files. `nodes` says for each whether it can be opened."""
    for node, opens in nodes.items():
        if opens:
            yield CheckResult("ok", f"{where}{node} can be opened")
        else:
            text = f"{where}{node} cannot be opened; join its group, usually `render`"
            yield CheckResult("warning", text)
    if not nodes:
        yield CheckResult(
            "warning", f"{where}there is no GPU device file, so only CPU drivers can run"
        )


def _host(target: str, work: Path) -> Iterator[CheckResult]:
    """Check a test host by setting it up as a run would, and asking its agent."""
    try:
        with TemporaryDirectory() as scratch:
            host = Host(target, work.resolve(), Objects(Path(scratch)), LimitsSpec().silence)
            with closing(host):
                python, found = host.connect().python, host.ask(Agent.examine)
    except BisectError as error:
        yield CheckResult("problem", str(error))
        return
    where = f"on {target}, "
    yield CheckResult("ok", f"{where}{python} runs the agent")
    if found.problem:
        yield CheckResult("problem", f"{where}{found.problem}")
    if not found.has_gdb:
        yield CheckResult("warning", f"{where}gdb is missing, so {_OPTIONAL['gdb']}")
    level: Level = "ok" if found.free_bytes > _ENOUGH_FREE_BYTES else "warning"
    yield CheckResult(level, f"{where}{host.home} has {found.free_bytes >> 30} GiB free")
    yield from _devices(found.nodes, where)


def _disk(work: Path) -> CheckResult:
    """Check that the work directory can be written to, and that its disk has room."""
    place = next(path for path in (work.absolute(), *work.absolute().parents) if path.exists())
    if not os.access(place, os.W_OK):
        return CheckResult("problem", f"{place} cannot be written to; give another --work-dir")
    free = shutil.disk_usage(place).free
    return CheckResult(
        "ok" if free > _ENOUGH_FREE_BYTES else "warning", f"{place} has {free >> 30} GiB free"
    )
