"""Run on a test host: keep the files that the harness sends, and run its probes."""

import os
import pickle
import queue
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

from bisector.building.objects import Entry, Mirror, Objects
from bisector.building.target import places
from bisector.errors import BisectError, SetupError
from bisector.probing.device import boot, gpu_files, lock_file
from bisector.probing.keys import DRIVER_VARIABLE, machine
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import OWNER, bubblewrap, reap_strays
from bisector.process.sandbox import seen_at
from bisector.remote import wire
from bisector.storage import empty, remove, stamps

_MOST_KEPT_BYTES = 5_000_000_000
"""If earlier runs have left more than this, the agent deletes it all when it starts."""
_MOST_QUEUED = 4
"""Only this many messages are read ahead, so that a large transfer cannot fill the memory."""
_HEARTBEAT_SECONDS = 1
"""This must be well under the silence after which the harness takes the host to be lost."""

Message = tuple[dict[str, Any], bytes]
"""A request or an answer: its JSON fields, and the bytes that follow them."""


class Agent:
    """The server of the harness's requests. Each public method after `serve` answers one kind."""

    def __init__(self, home: Path, work: Path, *, bound: bool) -> None:
        """Open the files in `home`. If `bound`, bubblewrap shows them at the build's own paths."""
        self._home = home
        self._work = work
        self._bound = bound
        self._objects = Objects(home / "objects")
        if sum(self._objects.sizes().values()) > _MOST_KEPT_BYTES:
            empty(home / "objects")
        self._mirrors: dict[str, Mirror] = {}
        self._manifests: dict[str, dict[str, Entry]] = {}
        self._probers: dict[str, Prober] = {}
        self._requests: queue.Queue[Message] = queue.Queue(_MOST_QUEUED)
        self._stdout_lock = threading.Lock()
        self._busy = False

    def serve(self) -> None:
        """Describe this host to the harness, and then answer requests until it disconnects."""
        for job in (self._listen, self._send_heartbeats):
            threading.Thread(target=job, daemon=True).start()
        variables = sorted(
            f"{name}={value}"
            for name, value in os.environ.items()
            if DRIVER_VARIABLE.fullmatch(name)
        )
        self._say({"boot": boot(), "facts": [*machine(), *variables], "home": str(self._home)})
        while True:
            request, payload = self._requests.get()
            self._busy = True
            try:
                answer = getattr(self, request.pop("do"))(payload, **request)
            except (BisectError, OSError) as error:
                answer = {"error": str(error)}, b""
            self._busy = False
            self._say(*answer)

    def lacking(self, _: bytes, digests: list[str]) -> Message:
        """Say which of these files, named by their hashes, this host does not have."""
        return {"digests": self._objects.lacking(digests)}, b""

    def take(self, _: bytes, digests: list[str]) -> Message:
        """Store these files, whose contents arrive in the messages that follow."""
        for digest in digests:
            self._objects.receive(digest, self._pieces())
        return {}, b""

    def mirror(self, _: bytes, path: str, entries: Any) -> Message:
        """Make `path` hold these entries. If they are None, restore the last ones for that path."""
        if path not in self._mirrors:
            self._claim(Path(path))
            self._mirrors[path] = Mirror(Path(path), self._objects)
        if entries is not None:
            self._manifests[path] = {name: Entry(*entry) for name, entry in entries.items()}
        try:
            self._mirrors[path].restore(self._manifests[path])
        except SetupError:
            self._objects.drop_damaged()
            return {"damaged": True}, b""
        return {}, b""

    def run(self, payload: bytes, name: str) -> Message:
        """Run a probe once, and give the observation and the log."""
        probe, attempt, inherited = pickle.loads(payload)
        for variable, value in inherited.items():
            if variable not in os.environ or DRIVER_VARIABLE.fullmatch(variable):
                os.environ[variable] = value
        if name not in self._probers:
            self._probers = {name: Prober(probe, self._home / "run", {OWNER: str(self._home)})}
        probe.directory.mkdir(parents=True, exist_ok=True)
        record = attempt.record
        log = self._home / "log"
        log.write_bytes(b"")
        if record:
            empty(record.directory)
        observation = self._probers[name].run(replace(attempt, log=log))
        recorded = [path.name for path in record.files()] if record else []
        answer = {"run": observation.to_json(), "loaded": observation.loaded, "recorded": recorded}
        answer["messages"] = observation.messages
        return answer, log.read_bytes()

    def read(self, _: bytes, path: str) -> Message:
        return {}, Path(path).read_bytes()

    def stamps(self, _: bytes, paths: list[str]) -> Message:
        return {"stamps": stamps(paths)}, b""

    def driver(self, _: bytes, icd: str) -> Message:
        """Give the library of an installed driver, or say why it is missing."""
        found = installed_driver(icd, {}, None)
        library = str(found.library) if found.library else None
        return {"library": library, "missing": found.missing}, b""

    def examine(self, _: bytes) -> Message:
        """Report what `doctor` checks on a host."""
        nodes = {str(node): os.access(node, os.R_OK | os.W_OK) for node in gpu_files()}
        answer: dict[str, Any] = {"nodes": nodes, "gdb": bool(shutil.which("gdb")), "problem": None}
        answer["free"] = shutil.disk_usage(self._home).free
        try:
            import_module("bisector.probing.worker.job")
            self._claim(places(self._work)["PREFIX"])
        except (ImportError, BisectError) as error:
            answer["problem"] = str(error)
        return answer, b""

    def _claim(self, path: Path) -> None:
        """Reserve the path that a build was made for, unless it holds somebody else's files.

        This is needed only without bubblewrap, when the build must really be at that path.
        """
        if self._bound or path.is_relative_to(self._home):
            return
        claim_file = self._home / f"{path.name}.claimed"
        ours = claim_file.exists() or (self._work / "bisect-driver.format").exists()
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not os.access(path, os.W_OK) or (not ours and os.listdir(path)):
                raise FileExistsError
        except OSError:
            raise SetupError(
                f"the build must be at {path}, which is in use or cannot be written to; install "
                "bubblewrap there, or choose a --work-dir that is free on both machines"
            ) from None
        claim_file.touch()

    def _pieces(self) -> Iterator[bytes]:
        """Yield the pieces of one file as they arrive. An empty message ends the file."""
        while piece := self._requests.get()[1]:
            yield piece

    def _say(self, message: dict[str, Any], payload: bytes = b"") -> None:
        with self._stdout_lock:
            try:
                sys.stdout.buffer.write(wire.framed(message, payload))
                sys.stdout.buffer.flush()
            except OSError:
                os._exit(0)

    def _listen(self) -> None:
        try:
            while True:
                self._requests.put(wire.receive(sys.stdin.buffer))
        finally:
            os._exit(0)  # The harness is gone. A running probe is killed when this process ends.

    def _send_heartbeats(self) -> None:
        """Show during a long request that the host is still alive."""
        while True:
            time.sleep(_HEARTBEAT_SECONDS)
            if self._busy:
                self._say({"beat": True})


def _restart_in_place(home: Path, work: Path) -> NoReturn:
    """Clean up after an earlier agent, and start again, inside bubblewrap if the host has it."""
    home.mkdir(parents=True, exist_ok=True)
    reap_strays(str(home))  # An agent whose connection froze may still be running a probe.
    remove(home / "run")
    command = [sys.executable, "-Pm", "bisector.remote.agent", str(home), str(work)]
    if bubblewrap():
        lock_file()  # It is made outside the sandbox, so that other programs see the same file.
        folders = {path: home / path.name for path in places(work).values()}
        for folder in folders.values():
            folder.mkdir(exist_ok=True)
        command = seen_at(folders, [*command, "bound"])
    else:
        command.append("direct")
    os.execve(command[0], command, {**os.environ, OWNER: str(home)})


def main() -> None:
    """Take the arguments HOME and WORK. The agent adds a third when it restarts itself."""
    home, work, *mode = sys.argv[1:]
    if not mode:
        _restart_in_place(Path(home), Path(work))
    Agent(Path(home), Path(work), bound=mode == ["bound"]).serve()


if __name__ == "__main__":
    main()
