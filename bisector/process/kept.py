"""The harness's side of a keeper: hand it a command, and know when the whole tree is gone."""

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


class _Keeper:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-IS", str(Path(__file__).with_name("keeper.py"))],
                cwd="/",
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )


_idle: list[_Keeper] = []
"""Starting Python takes longer than many probes do, so keepers are used again."""


@atexit.register
def _dismiss() -> None:
    for keeper in _idle:
        keeper.socket.close()
        keeper.process.wait()


class Kept:
    """A running command. `report` becomes readable when it has ended."""

    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path) -> None:
        self._keeper = self._hire()
        self.parent = self._keeper.process.pid
        lifeline, self._lifeline = os.pipe()
        (self.report, report), (self.out, out), (self.err, err) = os.pipe(), os.pipe(), os.pipe()
        socket.send_fds(self._keeper.socket, [b"."], theirs := [lifeline, report, out, err])
        for file in theirs:
            os.close(file)
        with open(self._lifeline, "wb", closefd=False) as pipe:
            marshal.dump((list(argv), dict(env), str(cwd.absolute()), os.getpid()), pipe)

    @staticmethod
    def _hire() -> _Keeper:
        with suppress(IndexError):
            while (keeper := _idle.pop()).process.poll() is not None:
                keeper.socket.close()
            return keeper
        return _Keeper()

    def end(self) -> int | None:
        """Have what is left killed. The exit code or minus the signal, if it ended by itself."""
        os.close(self._lifeline)
        status, reaped = b"", False
        # The report closes once the tree is gone. A process stuck on a GPU can put that off.
        while not reaped and select.select([self.report], [], [], _REAP_SECONDS)[0]:
            data = os.read(self.report, 64)
            status, reaped = status + data, not data
        os.close(self.report)
        if reaped and status:
            _idle.append(self._keeper)
        else:
            self._keeper.socket.close()
            if reaped:
                self._keeper.process.wait()
        return int(status) if status else None
