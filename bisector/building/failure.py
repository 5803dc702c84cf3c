"""Describe a failed step: its command and its first error."""

import re
from collections.abc import Sequence
from pathlib import Path

from bisector.building.accesses import LIBRARY
from bisector.masking import masked
from bisector.model import Kind, Symptom
from bisector.process import Finished
from bisector.text import duration, normalised, plain

_ERRORS = (
    re.compile(
        r"^.*(?:\berror(?:\[\w+\])?:|undefined reference|ld\S*: cannot |ERROR:|: not found"
        r"|Read-only file system).*"
        r"|^CMake Error.*(?:\n.+)?",
        re.MULTILINE,
    ),
    re.compile(r"^.*(?:\berror\b|\bfatal\b|\bfailed\b|\*\*\*).*", re.MULTILINE | re.IGNORECASE),
)
AN_ERROR = re.compile(r"\berror: ")
"""A build that goes on after an error may print much more, and this line must not be dropped."""
_FAILED_TARGET = re.compile(r"^(?=FAILED: )", re.MULTILINE)
_IN_A_FILE = re.compile(r"(.+?):\d+(?::\d+)?: error: ")
_MISSING_FILE = re.compile("No such file|file not found")
_KILLED = re.compile(r"Killed signal terminated|\bKilled$|out of memory allocating", re.MULTILINE)


def first_error(output: str) -> str:
    """Find the line of a build's output that best says why it failed.

    Where ninja lists several failed targets, the first by name counts. Which of them came first in
    time is chance, and one broken commit must always give the same error.
    """
    # The loader complains of the logging library where it cannot load it, and then goes on.
    lines = [s[:400] for s in plain(output).splitlines() if s.strip() and LIBRARY not in s]
    text = "\n".join(lines)
    failed_targets = sorted(_FAILED_TARGET.split(text)[1:])
    for pattern in _ERRORS:
        for part in (*failed_targets, text):
            if match := pattern.search(part):
                return " ".join(match[0].split())
    return lines[-1] if lines else ""


def is_a_compilers_error(error: str, source: Path) -> bool:
    """Say whether a compiler refused a line of a source file, which it has just read afresh.

    A missing header, or an error in a generated file, may come from what an earlier build left.
    """
    place = _IN_A_FILE.match(error)
    if place is None or _MISSING_FILE.search(error):
        return False
    file = re.sub(rf"^(\.\./)+({re.escape(source.name)}/)?", "", place[1])
    return (source / file).is_relative_to(source) and (source / file).is_file()


def step_failure(
    step: str, run: Finished, error: str, missing_submodules: Sequence[str]
) -> Symptom:
    command = " ".join(masked(plain(step)).split())
    if run.hang:
        detail = f"`{command}` was not finished after {duration(run.seconds)}"
        return Symptom(Kind.BUILD_FAILED, detail, message="timeout")
    detail = f"`{command}` exited with {run.status}"
    if error:
        detail += f": {error}"
    if missing_submodules:
        detail += f" (the submodule {', '.join(missing_submodules)} could not be fetched)"
    if "Read-only file system" in error:
        detail += " (builds may write only to the work directory, /tmp and build.writable)"
    message = "killed" if _was_killed(run) else normalised(error)
    code = f"exit {run.status}" if run.status in (126, 127) else None
    return Symptom(Kind.BUILD_FAILED, detail, code=code, message=message)


def _was_killed(run: Finished) -> bool:
    """Say whether the machine ran out of memory or somebody stepped in, which may not recur."""
    return run.status in (-9, -15, 137, 143) or bool(_KILLED.search(run.output))
