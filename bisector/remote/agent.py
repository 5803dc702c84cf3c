"""Runs on a test host: keeps the files that the harness sends, and probes them."""

import os
import pickle
import queue
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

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

_KEPT = 5_000_000_000
"""Bytes of files from earlier sittings, above which the agent starts afresh."""


class Agent:
    """Each public method is a request."""

    def __init__(self, home: Path, work: Path, *, bound: bool) -> None:
        self._home, self._work, self._bound = home, work, bound
        self._objects = Objects(home / "objects")
        if sum(self._objects.sizes().values()) > _KEPT:
            empty(home / "objects")
        self._mirrors: dict[str, Mirror] = {}
        self._manifests: dict[str, dict[str, Entry]] = {}
        self._probers: dict[str, Prober] = {}
        self._requests: queue.Queue[tuple[dict[str, Any], bytes]] = queue.Queue(4)
        self._speaking, self._busy = threading.Lock(), False

    def serve(self) -> None:
        for job in (self._listen, self._beat):
            threading.Thread(target=job, daemon=True).start()
        own = sorted(f"{k}={v}" for k, v in os.environ.items() if DRIVER_VARIABLE.fullmatch(k))
        self._say({"boot": boot(), "facts": [*machine(), *own], "home": str(self._home)})
        while True:
            request, payload = self._requests.get()
            self._busy = True
            try:
                answer = getattr(self, request.pop("do"))(payload, **request)
            except (BisectError, OSError) as error:
                answer = {"error": str(error)}, b""
            self._busy = False
            self._say(*answer)

    def lacking(self, _: bytes, digests: list[str]) -> tuple[dict[str, Any], bytes]:
        return {"digests": self._objects.lacking(digests)}, b""

    def take(self, _: bytes, digests: list[str]) -> tuple[dict[str, Any], bytes]:
        for digest in digests:
            self._objects.receive(digest, self._pieces())
        return {}, b""

    def mirror(self, _: bytes, path: str, entries: Any) -> tuple[dict[str, Any], bytes]:
        """Without entries, put back what it last had."""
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

    def run(self, payload: bytes, name: str) -> tuple[dict[str, Any], bytes]:
        probe, attempt, inherited = pickle.loads(payload)
        for variable, value in inherited.items():
            if variable not in os.environ or DRIVER_VARIABLE.fullmatch(variable):
                os.environ[variable] = value
        if name not in self._probers:
            self._probers = {name: Prober(probe, self._home / "run", {OWNER: str(self._home)})}
        probe.directory.mkdir(parents=True, exist_ok=True)
        log, record = self._home / "log", attempt.record
        log.write_bytes(b"")
        if record:
            empty(record.directory)
        observation = self._probers[name].run(replace(attempt, log=log))
        recorded = [path.name for path in record.files()] if record else []
        answer = {"run": observation.to_json(), "loaded": observation.loaded, "recorded": recorded}
        return answer, log.read_bytes()

    def read(self, _: bytes, path: str) -> tuple[dict[str, Any], bytes]:
        return {}, Path(path).read_bytes()

    def stamps(self, _: bytes, paths: list[str]) -> tuple[dict[str, Any], bytes]:
        return {"stamps": stamps(paths)}, b""

    def driver(self, _: bytes, icd: str) -> tuple[dict[str, Any], bytes]:
        found = installed_driver(icd, {}, None)
        return {"library": found.library and str(found.library), "missing": found.missing}, b""

    def examine(self, _: bytes) -> tuple[dict[str, Any], bytes]:
        nodes = {str(node): os.access(node, os.R_OK | os.W_OK) for node in gpu_files()}
        answer: dict[str, Any] = {"nodes": nodes, "gdb": bool(shutil.which("gdb")), "problem": None}
        answer["free"] = shutil.disk_usage(self._home).free
        try:
            __import__("bisector.probing.worker.job")
            self._claim(places(self._work)["PREFIX"])
        except (ImportError, BisectError) as error:
            answer["problem"] = str(error)
        return answer, b""

    def _claim(self, path: Path) -> None:
        """Without bubblewrap the build's own paths are used, and must not be somebody else's."""
        if self._bound or path.is_relative_to(self._home):
            return
        mark = self._home / f"{path.name}.claimed"
        ours = mark.exists() or (self._work / "bisect-driver.format").exists()
        try:
            path.mkdir(parents=True, exist_ok=True)
            if not os.access(path, os.W_OK) or (not ours and os.listdir(path)):
                raise FileExistsError
        except OSError:
            raise SetupError(
                f"the build must be at {path}, which is in use or cannot be written to; install "
                "bubblewrap there, or choose a --work-dir that is free on both machines"
            ) from None
        mark.touch()

    def _pieces(self) -> Iterator[bytes]:
        while piece := self._requests.get()[1]:
            yield piece

    def _say(self, message: dict[str, Any], payload: bytes = b"") -> None:
        with self._speaking:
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
            os._exit(0)  # the probe's keeper then kills its tree

    def _beat(self) -> None:
        while True:
            time.sleep(1)
            if self._busy:
                self._say({"beat": True})


def main() -> None:
    home, work = Path(sys.argv[1]), Path(sys.argv[2])
    if not sys.argv[3:]:
        home.mkdir(parents=True, exist_ok=True)
        reap_strays(str(home))  # an agent whose connection froze, and its probe
        remove(home / "run")
        command = [sys.executable, "-Pm", "bisector.remote.agent", str(home), str(work)]
        if bubblewrap():
            lock_file()  # made out here, so that it is the one that others see
            here = {path: home / path.name for path in places(work).values()}
            for path in here.values():
                path.mkdir(exist_ok=True)
            command = seen_at(here, [*command, "bound"])
        else:
            command.append("direct")
        os.execve(command[0], command, {**os.environ, OWNER: str(home)})
    Agent(home, work, bound=sys.argv[3] == "bound").serve()


if __name__ == "__main__":
    main()
