"""List the machine's OpenCL drivers, and say why one gives no device."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from bisector.doctor.check_result import CheckResult
from bisector.errors import SetupError
from bisector.installed.icds import library_named_by, list_devices_command, system_icds
from bisector.installed.libraries import find_library
from bisector.installed.managers import machines_manager
from bisector.probing.device import gpu_files

_SECONDS = 60
_RUSTICL_DRIVERS = ("radeonsi", "iris", "nouveau", "panfrost", "asahi", "zink", "llvmpipe")


def examine_drivers() -> Iterator[CheckResult]:
    icds = system_icds()
    if not icds:
        yield CheckResult("warning", "no OpenCL driver is installed: there is no .icd file")
    owners = _owners(icds)
    for icd in icds:
        name = library_named_by(icd)
        library = name if "/" in name else str(find_library(name) or name)
        about = f"{icd} (from {owners.get(str(icd), 'no package')}) loads {library}"
        devices, said = _devices(library, {})
        if devices:
            yield CheckResult("ok", f"{about}, which offers {'; '.join(devices)}")
        else:
            yield CheckResult("warning", f"{about}, which offers no device: {_why(library, said)}")


def _owners(icds: list[Path]) -> dict[str, str]:
    manager = machines_manager()
    try:
        installed = manager.installed() if manager and icds else {}
        files = manager.files(installed) if manager and installed else {}
    except SetupError:
        return {}
    wanted = set(map(str, icds))
    return {
        path: f"{name} {installed[name].version}"
        for name, paths in files.items()
        for path in wanted.intersection(paths)
    }


def _devices(library: str, variables: Mapping[str, str]) -> tuple[list[str], str]:
    """Give the driver's devices, and else what went wrong."""
    try:
        run = subprocess.run(
            list_devices_command(library),
            env={**os.environ, **variables},
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return [], f"it gives no answer in {_SECONDS} s"
    said = f"it crashes with the signal {-run.returncode}" if run.returncode < 0 else run.stderr
    return re.findall("^device: (.*)", run.stdout, re.MULTILINE), said.strip()


def _why(library: str, said: str) -> str:
    if missing := re.search(r"(\S+): cannot open shared object", said):
        return f"the library {missing[1]} is missing; install its package again"
    if not said.endswith("there is no OpenCL device"):
        return said.rpartition("\n")[2].removeprefix("error: ")
    if closed := [node for node in gpu_files() if not os.access(node, os.R_OK | os.W_OK)]:
        return f"you may not open {closed[0]}; join its group, usually `render`"
    if "rusticl" in library.lower():
        for driver in _RUSTICL_DRIVERS:
            if _devices(library, {"RUSTICL_ENABLE": driver})[0]:
                return f"set RUSTICL_ENABLE={driver}"
    return "it finds no hardware of its kind" if gpu_files() else "this machine has no GPU"
