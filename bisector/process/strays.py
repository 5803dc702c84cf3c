"""Find and kill processes that outlived their reaper, by a mark in their environment."""

import os
import time
from contextlib import suppress

import psutil

from bisector.errors import SetupError

OWNER = "BISECT_DRIVER_OWNER"
"""This variable names the work directory, in every process that is started for it."""
RUN = "BISECT_DRIVER_RUN"
"""This variable has the same random token in every process of one run."""

_PATIENCE_SECONDS = 10
"""A process that outlives SIGKILL for this long is stuck in the kernel."""
_PAUSE_SECONDS = 0.02
"""Killed processes get this long to die before they are looked for again."""


def reap_strays(mark: str, variable: str = OWNER) -> None:
    """Kill every process with the mark, so that none can write into a new run's directories."""
    family = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while strays := [p for p in _marked(variable, mark) if p.pid not in family]:
        if time.monotonic() > deadline:
            raise SetupError(
                f"process {strays[0].pid} of an earlier run cannot be killed. It is probably "
                "stuck on the device; reset the device or reboot, and run the same command again"
            )
        for stray in strays:
            with suppress(psutil.Error):
                for process in [*stray.children(recursive=True), stray]:
                    process.kill()
        time.sleep(_PAUSE_SECONDS)


def _marked(variable: str, mark: str) -> list[psutil.Process]:
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(variable) == mark
    ]
