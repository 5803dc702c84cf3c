"""Find and kill processes that outlived their keeper, by a mark in their environment."""

import os
import time
from contextlib import suppress

import psutil

from bisector.errors import SetupError

OWNER = "BISECT_DRIVER_OWNER"
"""Holds the work directory, in every process that is started for it."""
RUN = "BISECT_DRIVER_RUN"
"""Holds a token, in every process of one run."""

_PATIENCE = 10


def reap_strays(mark: str, variable: str = OWNER) -> None:
    """Kill all that carry the mark, so that they cannot write into a new run's directories."""
    family = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    deadline = time.monotonic() + _PATIENCE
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
        time.sleep(0.02)


def _marked(variable: str, mark: str) -> list[psutil.Process]:
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get(variable) == mark
    ]
