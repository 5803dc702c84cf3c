"""Connect to a test host's agent through the user's own ssh, and exchange messages with it."""

import base64
import os
import platform
import queue
import select
import shutil
import socket
import subprocess
import sys
import threading
import zlib
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NoReturn, TypeVar

from bisector.errors import SetupError
from bisector.records import from_json
from bisector.remote import wire
from bisector.remote.agent import Hello, Reply
from bisector.remote.runtime import HostPython, runtime_archive, runtime_key
from bisector.text import duration, fingerprint, plain
from bisector.toolchains.lock import Request
from bisector.toolchains.provisioner import Provisioner

_START = (
    'sh -c \'p=$(command -v python{}.{} || command -v python3) || exit 127; exec "$p" -c '
    '"import base64,sys,zlib;exec(zlib.decompress(base64.b64decode(sys.argv[1])))" "$0"\' '
)
"""The shell text that runs `wire.py` on the host, with our version of Python if it is there."""
_NO_PYTHON = 127
"""The exit code of `_START` on a host that has no Python."""

_SET_UP_SECONDS = 300.0
"""A slow host may be silent for this long while it unpacks its Python packages."""
_EXIT_SECONDS = 2
"""Ssh gets this long to exit by itself, so that a frozen connection does not hold up the run."""
_WRITE_BYTES = 1 << 16
"""A pipe holds this much by default, so a larger write gains nothing."""

# An error message quotes only the end of what ssh printed, which is where the reason is.
_ERROR_LINES = 3
_ERROR_CHARACTERS = 400

T = TypeVar("T")


class HostLost(SetupError):
    """The connection ended, or fell silent."""

    died = False
    """Whether the host itself went down: it cannot be reached, or it has rebooted."""
    probing = False
    """Whether a probe was running."""


class Link:
    """One connection to an agent. However it closes, the agent then kills what it runs."""

    def __init__(self, target: str, work: Path, silence: float) -> None:
        if not shutil.which("ssh"):
            raise SetupError("--host needs ssh; install openssh-client")
        self._target = target
        self._silence = silence
        self._errors = TemporaryFile()  # noqa: SIM115
        source = base64.b64encode(zlib.compress(Path(wire.__file__).read_bytes())).decode()
        command = ["ssh", "-T", "--", target, _START.format(*sys.version_info) + source]
        pipe = subprocess.PIPE
        self._ssh = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._errors)
        assert self._ssh.stdin and self._ssh.stdout
        self._input = self._ssh.stdin.fileno()
        os.set_blocking(self._input, False)
        self._heard: queue.SimpleQueue[tuple[Reply, bytes] | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, args=[self._ssh.stdout], daemon=True).start()
        try:
            self.python, self.hello = self._greet(work)
        except BaseException:
            self.close()
            raise

    def _greet(self, work: Path) -> tuple[HostPython, Hello]:
        """Send the host its Python packages if it lacks them, and give what it says of itself."""
        python = self.receive(HostPython)
        key, name = runtime_key(python), fingerprint(socket.gethostname(), work)[:16]
        archive = b"" if key in python.runtimes else self._archive(python)
        self.send(archive, (key, name, work))
        return python, self.receive(Hello, _SET_UP_SECONDS if archive else None)

    def _archive(self, python: HostPython) -> bytes:
        """A host whose Python is too old gets conda-forge's, which runs on old systems."""
        if not python.is_too_old:
            return runtime_archive(python)
        where = f"{self._target} has {python}, which is too old"
        if python.machine != platform.machine():
            raise SetupError(f"{where}, and another processor; install 3.11 or later there")
        request = Request(("python {}.{}.*".format(*sys.version_info),))
        with (
            TemporaryDirectory() as folder,
            closing(Provisioner(Path(folder), lambda _: None, offline=False)) as provisioner,
        ):
            return runtime_archive(python, provisioner.provide(request, where))

    def send(self, payload: bytes, message: object = None) -> None:
        data = memoryview(wire.framed(message, payload))
        try:
            while data:
                if not select.select([], [self._input], [], self._silence)[1]:
                    self._lost(f"it took nothing for {duration(self._silence)}")
                with suppress(BlockingIOError):
                    data = data[os.write(self._input, data[:_WRITE_BYTES]) :]
        except BrokenPipeError:
            self._ended()

    def receive(self, kind: type[T], patience: float | None = None) -> T:
        """Wait for the agent's next answer. Raises HostLost after `patience` seconds of silence.

        A busy agent sends a heartbeat every second, so a long probe does not count as silence.
        """
        while True:
            try:
                heard = self._heard.get(timeout=patience or self._silence)
            except queue.Empty:
                self._lost(f"it was silent for {duration(patience or self._silence)}")
            if heard is None:
                self._ended()
            reply, payload = heard
            if reply.error is not None:
                raise SetupError(f"on {self._target}: {reply.error}")
            if not reply.is_heartbeat:
                return from_json(kind, payload if kind is bytes else reply.answer)

    def close(self) -> None:
        assert self._ssh.stdin
        with suppress(OSError):
            self._ssh.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(_EXIT_SECONDS)
        self._ssh.kill()
        self._ssh.wait()
        self._errors.close()

    def _listen(self, stream: IO[bytes]) -> None:
        """Queue each message from the agent, and then None when the connection ends."""
        with suppress(EOFError, ValueError), stream:
            while True:
                message, payload = wire.receive(stream)
                self._heard.put((from_json(Reply, message), payload))
        self._heard.put(None)

    def _ended(self) -> NoReturn:
        """Raise the error that explains why ssh has ended."""
        with suppress(subprocess.TimeoutExpired):
            self._ssh.wait(_EXIT_SECONDS)
        self._errors.seek(0)
        lines = plain(self._errors.read().decode(errors="replace")).strip().splitlines()
        if "Traceback" in "".join(lines):
            lines = lines[-1:]  # The last line of a traceback names the error.
        said = " ".join(lines[-_ERROR_LINES:])[-_ERROR_CHARACTERS:]
        if self._ssh.returncode == _NO_PYTHON:
            raise SetupError(f"{self._target} has no python3; install any Python 3 there")
        if self._ssh.returncode == 1:
            raise SetupError(f"the agent on {self._target} failed: {said}")
        self._lost(said or "it closed")

    def _lost(self, why: str) -> NoReturn:
        raise HostLost(f"the connection to {self._target} failed ({why})")
