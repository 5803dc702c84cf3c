"""Start the worker in another system, which need have no Python and no pyopencl of its own.

The harness lends it its own, from where this machine's files are mounted. The worker and the
driver then share one process, so of each library that both systems have, the newer system's is
loaded: those only ever gain symbols.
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
_LIST = (
    "import ctypes, numpy.random, sys, bisector.probing.worker.job;"
    "[ctypes.CDLL(name) for name in sys.argv[1:]]"
)


def worker_command(system: System, env: dict[str, str], scratch: Path) -> list[str]:
    """The command, without its argument. Adds what it needs to `env`."""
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
    newer = _version(platform.libc_ver()[1]) >= theirs
    present = system.output("/sbin/ldconfig -p").split()
    lent = scratch / "lent"
    lent.mkdir()
    for name, path in libraries.items():
        if newer or name not in present:
            (lent / name).symlink_to(_outside(path))
    folders = [*sys.path[1:], str(Path(__file__).parents[2])]
    env["PYTHONHOME"] = _outside(sys.base_prefix)
    env["PYTHONPATH"] = os.pathsep.join(map(_outside, folders))
    search = os.pathsep.join(filter(None, [env.get("LD_LIBRARY_PATH"), str(lent)]))
    # As an option and not a variable, so that the tools which the driver starts do not get it.
    start = [_outside(linker) if newer else linker, "--library-path", search]
    return [*start, _outside(python), "-S", *_WORKER]


def _outside(path: str) -> str:
    return f"{OUTSIDE}{os.path.realpath(path)}"


def _version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


@cache
def _libraries() -> tuple[str, dict[str, str]]:
    """The dynamic linker, and by name every library that the worker loads."""
    command, env = [sys.executable, "-Pc", _LIST, *_GLIBC], {**os.environ, "LD_DEBUG": "libs"}
    trace = subprocess.run(command, env=env, capture_output=True, errors="surrogateescape").stderr
    paths = {os.path.basename(path): path for path in re.findall(r"calling init: (/.+)", trace)}
    linker = next((name for name in paths if name.startswith(("ld-", "ld64"))), None)
    if linker is None:
        raise SetupError("a probe in a root or a wrapper needs a Python that is linked with glibc")
    return paths.pop(linker), {name: path for name, path in paths.items() if name.startswith("lib")}
