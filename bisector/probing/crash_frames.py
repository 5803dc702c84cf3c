"""Find the functions in which a probe crashes, with one more run that has a handler preloaded."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from bisector.errors import SetupError
from bisector.probing.attempt import Attempt
from bisector.probing.prober import Runner
from bisector.process.native import compile_library
from bisector.storage import empty, remove

_SOURCE = Path(__file__).with_name("crash_frames.c")
_MOST_FRAMES = 12


def crash_frames(runner: Runner, attempt: Attempt, prefix: Path, folder: Path) -> list[str]:
    """List the crash's frames that lie in `prefix`, the innermost first, as `function file`.

    The list is empty where there is no C compiler or no addr2line, or if the run does not crash.
    """
    if not shutil.which("addr2line"):
        return []
    listing = empty(folder) / "frames"
    listing.touch()
    try:
        handler = compile_library([_SOURCE], folder, attempt.driver.system)
        variables = {"LD_PRELOAD": str(handler), "BISECT_DRIVER_FRAMES": str(listing)}
        runner.run(replace(attempt, variables=variables))
        lines = os.fsdecode(listing.read_bytes()).splitlines()
    except SetupError:
        return []
    finally:
        remove(folder)
    places = [line.partition(" ")[::2] for line in lines]
    ours = [(offset, file) for offset, file in places if Path(file).is_relative_to(prefix)]
    return [_named(offset, file) for offset, file in ours[:_MOST_FRAMES]]


def _named(offset: str, file: str) -> str:
    command = ["addr2line", "--functions", "--demangle", "--basenames", "-e", file, offset]
    said = subprocess.run(command, capture_output=True, errors="replace").stdout
    return " ".join(said.splitlines())
