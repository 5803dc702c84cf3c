"""Start the probe's worker in a root or a wrapper that may have no Python and no pyopencl.

The worker uses this machine's Python, whose files are mounted inside at `OUTSIDE`. It shares one
process with the driver, so only one copy of each library can be loaded. Where both systems have a
library, it comes from the one with the newer glibc, since newer versions only add symbols.
"""

import os
import platform
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

from bisector.errors import SetupError
from bisector.process import System
from bisector.process.system import OUTSIDE

_WORKER = ["-P", "-m", "bisector.probing.worker"]
_GLIBC = ["libpthread.so.0", "libdl.so.2", "librt.so.1", "libm.so.6", "libutil.so.1"]
"""A driver may load these parts of glibc, which must be of the same release as libc itself."""
_LOAD_LIBRARIES = (
    "import ctypes, numpy.random, sys, bisector.probing.worker.job;"
    "[ctypes.CDLL(name) for name in sys.argv[1:]]"
)
"""A script that loads all that the worker does, and the libraries that its arguments name."""


def worker_command(system: System, env: dict[str, str], scratch: Path) -> list[str]:
    """Give the command that starts the worker, less its argument. Add its variables to `env`."""
    python = os.path.realpath(sys.executable)
    if system.own:
        return [sys.executable, *_WORKER]
    if not system.output('test -x "$1" && echo yes', _outside(python)):
        if system.output('"$1" -c "import pyopencl" && echo yes', sys.executable):
            return [sys.executable, *_WORKER]
        raise SetupError(
            "the probe's worker cannot start in the wrapper; have the wrapper mount this "
            f"machine's / at {OUTSIDE}, as `podman run -v /:{OUTSIDE}:ro` does"
        )
    linker, libraries = _libraries()
    theirs = _version(system.output("getconf GNU_LIBC_VERSION"))
    ours_is_newer = _version(platform.libc_ver()[1]) >= theirs
    present = system.output("/sbin/ldconfig -p").split()
    lent = scratch / "lent"
    lent.mkdir()
    for name, path in libraries.items():
        if ours_is_newer or name not in present:
            (lent / name).symlink_to(_outside(path))
    folders = [*sys.path[1:], str(Path(__file__).parents[2])]
    env["PYTHONHOME"] = _outside(sys.base_prefix)
    env["PYTHONPATH"] = os.pathsep.join(map(_outside, folders))
    search = os.pathsep.join(filter(None, [env.get("LD_LIBRARY_PATH"), str(lent)]))
    # The search path is an option, since tools that the driver starts would inherit a variable.
    start = [_outside(linker) if ours_is_newer else linker, "--library-path", search]
    return [*start, _outside(python), "-S", *_WORKER]


def _outside(path: str) -> str:
    """Give the path at which a file of this machine is seen from inside the other system."""
    return f"{OUTSIDE}{os.path.realpath(path)}"


def _version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


@cache
def _libraries() -> tuple[str, dict[str, str]]:
    """Give the path of the dynamic linker, and of each library that the worker loads, by name."""
    command = [sys.executable, "-Pc", _LOAD_LIBRARIES, *_GLIBC]
    env = {**os.environ, "LD_DEBUG": "libs"}
    trace = subprocess.run(command, env=env, capture_output=True, errors="surrogateescape").stderr
    paths = {os.path.basename(path): path for path in re.findall(r"calling init: (/.+)", trace)}
    linker = next((name for name in paths if name.startswith(("ld-", "ld64"))), None)
    if linker is None:
        raise SetupError("a probe in a root or a wrapper needs a Python that is linked with glibc")
    return paths.pop(linker), {name: path for name, path in paths.items() if name.startswith("lib")}
