"""Run on a test host: keep the files that the harness sends, and run its probes.

A request is a pickled call of one of `Agent`'s methods. The reply is JSON, which the harness checks
against the method's return type, so that a host cannot run code on the harness's machine.
"""

import os
import pickle
import queue
import shutil
import sys
import threading
import time
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from bisector.building.objects import Manifest, Mirror, Objects
from bisector.building.target import places
from bisector.errors import BisectError, SetupError
from bisector.masking import learn_stand_ins
from bisector.model import Observation
from bisector.probing.attempt import Attempt
from bisector.probing.device import boot, gpu_files, lock_file
from bisector.probing.keys import DRIVER_VARIABLE, machine
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import OWNER, bubblewrap, reap_strays
from bisector.process.sandbox import seen_at
from bisector.recipe import Probe
from bisector.remote import wire
from bisector.remote.pieces import Piece, store_pieces
from bisector.storage import empty, remove, stamps

_MOST_KEPT_BYTES = 5_000_000_000
"""If earlier runs have left more than this, the agent deletes it all when it starts."""
_HEARTBEAT_SECONDS = 1
"""This must be well under the silence after which the harness takes the host to be lost."""


@dataclass(frozen=True)
class Reply:
    """A message to the harness. An answer that is bytes follows it as the payload."""

    answer: object = None
    error: str | None = None
    is_heartbeat: bool = False


@dataclass(frozen=True)
class Hello:
    """What the agent says of its machine when it starts."""

    boot: str
    facts: list[str]
    """The kernel, the devices and the driver's variables. Runs are kept apart by them."""
    home: Path


@dataclass(frozen=True)
class HostCheck:
    """What `doctor` checks on a host."""

    nodes: dict[str, bool]
    """Whether each GPU's file can be used."""
    has_gdb: bool
    free_bytes: int
    problem: str | None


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
        self._objects.sweep()
        self._mirrors: dict[Path, Mirror] = {}
        self._manifests: dict[Path, Manifest] = {}
        self._probers: dict[str, Prober] = {}
        self._requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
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
        self._say(Reply(Hello(boot(), [*machine(), *variables], self._home)))
        while True:
            request = self._requests.get()
            self._busy = True
            try:
                name, args, keywords = pickle.loads(request)
                answer = getattr(self, name)(*args, **keywords)
                reply = (Reply(), answer) if isinstance(answer, bytes) else (Reply(answer), b"")
            except (BisectError, OSError) as error:
                reply = Reply(error=str(error)), b""
            self._busy = False
            self._say(*reply)

    def lacking(self, digests: list[str]) -> list[str]:
        """Say which of these files, named by their hashes, this host does not have."""
        return self._objects.lacking(digests)

    def take(self, batch: list[Piece]) -> None:
        store_pieces(self._objects, batch)

    def mirror(self, path: Path, manifest: Manifest | None) -> bool:
        """Make `path` match the manifest, or else its last one. Say whether that worked."""
        if path not in self._mirrors:
            self._claim(path)
            self._mirrors[path] = Mirror(path, self._objects)
        if manifest is not None:
            self._manifests[path] = manifest
        try:
            self._mirrors[path].restore(self._manifests[path])
        except SetupError:
            self._objects.drop_damaged()
            return False
        return True

    def run(
        self,
        name: str,
        probe: Probe,
        attempt: Attempt,
        inherited: dict[str, str],
        secrets: dict[str, str],
    ) -> tuple[Observation, list[Path]]:
        """Run the probe of this name once. Give the run, and the files that it recorded."""
        learn_stand_ins(secrets)
        for variable, value in inherited.items():
            if variable not in os.environ or DRIVER_VARIABLE.fullmatch(variable):
                os.environ[variable] = value
        if name not in self._probers:
            self._probers = {name: Prober(probe, self._home / "run", {OWNER: str(self._home)})}
        probe.directory.mkdir(parents=True, exist_ok=True)
        attempt.log.write_bytes(b"")
        if attempt.record:
            empty(attempt.record.directory)
        observation = self._probers[name].run(attempt)
        return observation, attempt.record.files() if attempt.record else []

    def read(self, path: Path) -> bytes:
        return path.read_bytes()

    def stamps(self, paths: list[str]) -> list[tuple[str, int, int]]:
        return stamps(paths)

    def driver(self, icd: str) -> tuple[Path | None, str | None]:
        """Give the library of an installed driver, or else why it is missing."""
        found = installed_driver(icd, {}, None)
        return found.library, found.missing

    def examine(self) -> HostCheck:
        nodes = {str(node): os.access(node, os.R_OK | os.W_OK) for node in gpu_files()}
        problem = None
        try:
            import_module("bisector.probing.worker.job")
            self._claim(places(self._work)["PREFIX"])
        except (ImportError, BisectError) as error:
            problem = str(error)
        free = shutil.disk_usage(self._home).free
        return HostCheck(nodes, bool(shutil.which("gdb")), free, problem)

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

    def _say(self, reply: Reply, payload: bytes = b"") -> None:
        with self._stdout_lock:
            try:
                # Unlike `to_json`, `asdict` keeps what an observation does not store.
                sys.stdout.buffer.write(wire.framed(asdict(reply), payload))
                sys.stdout.buffer.flush()
            except OSError:
                os._exit(0)

    def _listen(self) -> None:
        try:
            while True:
                self._requests.put(wire.receive(sys.stdin.buffer)[1])
        finally:
            os._exit(0)  # The harness is gone. A running probe is killed when this process ends.

    def _send_heartbeats(self) -> None:
        """Show during a long request that the host is still alive."""
        while True:
            time.sleep(_HEARTBEAT_SECONDS)
            if self._busy:
                self._say(Reply(is_heartbeat=True))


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
