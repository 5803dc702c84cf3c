"""Start a command under a reaper, and learn when its whole process tree is gone."""

import atexit
import marshal
import os
import select
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_REAP_SECONDS = 10
"""A killed tree is gone at once, unless it is stuck on a GPU. We then stop waiting for it."""


class _Reaper:
    """A process that runs `reaper.py`, and the socket on which it takes commands."""

    def __init__(self) -> None:
        self.socket, reapers_end = socket.socketpair()
        with reapers_end:
            self.process = subprocess.Popen(
                [sys.executable, "-IS", str(Path(__file__).with_name("reaper.py"))],
                cwd="/",
                stdin=reapers_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )


_idle: list[_Reaper] = []
"""Starting Python takes longer than many probes do, so reapers are used again."""


def _take_reaper() -> _Reaper:
    """Take an idle reaper that is still alive, or start a new one."""
    with suppress(IndexError):  # Threads share the list, so only `pop` can tell that it is empty.
        while True:
            reaper = _idle.pop()
            if reaper.process.poll() is None:
                return reaper
            reaper.socket.close()
    return _Reaper()


@atexit.register
def _stop_idle_reapers() -> None:
    for reaper in _idle:
        reaper.socket.close()
        reaper.process.wait()


class RunningCommand:
    """A command that runs under a reaper.

    `out` and `err` are pipes with its output. The pipe `report` becomes readable when it has ended.
    """

    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> None:
        self._reaper = _take_reaper()
        self.reaper_pid = self._reaper.process.pid
        lifeline, self._lifeline = os.pipe()
        self.report, report = os.pipe()
        self.out, out = os.pipe()
        self.err, err = os.pipe()
        reapers_ends = [lifeline, report, out, err]
        socket.send_fds(self._reaper.socket, [b"."], reapers_ends)
        for file in reapers_ends:
            os.close(file)
        with open(self._lifeline, "wb", closefd=False) as pipe:
            marshal.dump((list(argv), dict(env), str(cwd.absolute()), os.getpid()), pipe)

    def end(self) -> int | None:
        """Kill what is left of the tree.

        If the command had ended by itself, return its exit code, or minus its signal.
        """
        os.close(self._lifeline)
        status = b""
        tree_is_gone = False
        # The reaper closes the report once the tree is gone.
        while not tree_is_gone and select.select([self.report], [], [], _REAP_SECONDS)[0]:
            data = os.read(self.report, 64)
            status += data
            tree_is_gone = not data
        os.close(self.report)
        if tree_is_gone and status:
            _idle.append(self._reaper)
        else:
            self._reaper.socket.close()
            if tree_is_gone:
                self._reaper.process.wait()
        return int(status) if status else None
