"""A test host: keep its copy of the build and the probe up to date, and run the probe there."""

import pickle
import stat
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints

from bisector.building.objects import Entry, Manifest, Objects, describe_directory
from bisector.comparing.reference import Reference
from bisector.errors import SetupError
from bisector.masking import stand_ins
from bisector.model import Observation
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.keys import inherited
from bisector.recipe import Probe
from bisector.recipe.named import digests
from bisector.remote.agent import Agent
from bisector.remote.link import HostLost, Link
from bisector.remote.pieces import send_in_pieces
from bisector.remote.sent_files import SentFiles, files_to_send
from bisector.storage import stamps
from bisector.text import fingerprint

P = ParamSpec("P")
T = TypeVar("T")
_Stamp = tuple[str, int, int] | tuple[()]

_RECONNECTIONS = 3
_PAUSE_SECONDS = 1.5
"""Each pause before a reconnection is this much longer, so that a brief outage is not a death."""
_TRANSFER_TRIES = 2
"""The agent drops damaged files when it finds them, so a second transfer mends them."""


class Host:
    """A machine that runs probes over ssh.

    A lost connection is made again. If that fails, or the host has rebooted, the host has died.
    """

    def __init__(self, target: str, work: Path, objects: Objects, silence: float) -> None:
        self.target = target
        self._work = work
        self._objects = objects
        self._silence = silence
        self._link: Link | None = None
        self._mirrored: dict[Path, str] = {}
        self._stamps: dict[str, _Stamp] = {}
        self._hashes: dict[tuple[str, int, int], str] = {}
        self.wanted: dict[Path, str] = {}
        """The manifest of each of the build's directories, for the next run."""
        self.toolchains: Sequence[Path] = ()
        """The fetched directories that the next run needs."""
        try:
            self._link = Link(target, work, silence)
        except HostLost as error:
            raise SetupError(f"{error}; make sure that `ssh {target} true` works") from None
        self.hello = self._link.hello
        """What the agent said of its machine when it last started."""
        self.machine: list[str] = [target, *self.hello.facts]
        self.home = self.hello.home

    def connect(self) -> Link:
        """Return the connection, after making it again if it was lost. Raises HostLost."""
        if self._link is None:
            self._link = Link(self.target, self._work, self._silence)
            self._mirrored = {}
            if self._link.hello.facts != self.hello.facts:
                raise SetupError(
                    f"{self.target} came back with another kernel or device, so its runs "
                    "cannot be mixed with the earlier ones; run the same command again"
                )
            self.hello = self._link.hello
        return self._link

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def ask(
        self, method: Callable[Concatenate[Agent, P], T], *args: P.args, **keywords: P.kwargs
    ) -> T:
        """Call one of the agent's methods. Raises HostLost, which says if the host died."""
        try:
            link = self.connect()
            link.send(pickle.dumps((method.__name__, args, keywords)))
            answer: T = link.receive(get_type_hints(method)["return"])
        except HostLost as lost:
            lost.probing = method.__name__ == "run"
            lost.died = self._died()
            raise
        return answer

    def stamps(self, paths: list[str]) -> list[_Stamp]:
        """Return the path, size and time of each of the host's files, or () for a missing one."""
        if new := [path for path in paths if path not in self._stamps]:
            found = {stamp[0]: stamp for stamp in self._ask_twice(Agent.stamps, new)}
            self._stamps |= {path: found.get(path, ()) for path in new}
        return [self._stamps[path] for path in paths]

    def installed_driver(
        self, icd: str | Path, env: Mapping[str, str], device: str | None
    ) -> Driver:
        library, missing = self._ask_twice(Agent.driver, str(icd))
        return Driver(str(icd), library, missing, env, device)

    def place_build(self) -> None:
        """Send the build, and each toolchain once for a connection, since those do not change."""
        for path, digest in self.wanted.items():
            manifest = self._objects.manifest(digest)
            files = (entry.content for entry in manifest.values() if stat.S_ISREG(entry.mode))
            self._mirror(path, manifest, {name: self._objects.path(name) for name in files})
        for directory in self.toolchains:
            if self.toolchain_there(directory) not in self._mirrored:
                self._mirror(self.toolchain_there(directory), *describe_directory(directory))

    def toolchain_there(self, directory: Path) -> Path:
        return self.home / directory.name

    def place_files(self, to: Path, files: Mapping[Path, Path]) -> None:
        """Copy files to the host. `files` maps each one's place under `to` to its path here."""
        manifest = Manifest()
        sources = {}
        for name, path in sorted(files.items()):
            for stamp in stamps([str(path)]):
                if stamp not in self._hashes:
                    self._hashes[stamp] = digests([path])[0]
                for folder in reversed(name.parents[:-1]):
                    manifest[str(folder)] = Entry(stat.S_IFDIR | 0o755, "", 0)
                _, _, modified = stamp
                manifest[str(name)] = Entry(path.stat().st_mode, self._hashes[stamp], modified)
                sources[self._hashes[stamp]] = path
        self._mirror(to, manifest, sources)

    def _mirror(self, path: Path, manifest: Manifest, sources: Mapping[str, Path]) -> None:
        """Make the host's `path` match the manifest, sending only the files that it lacks."""
        name = fingerprint(manifest)
        for _ in range(_TRANSFER_TRIES):
            host_has_it = self._mirrored.pop(path, None) == name
            if not host_has_it:
                lacking = self.ask(Agent.lacking, list(sources))
                send_in_pieces(sources, lacking, lambda batch: self.ask(Agent.take, batch))
            if self.ask(Agent.mirror, path, None if host_has_it else manifest):
                self._mirrored[path] = name
                return
        raise SetupError(f"files keep arriving damaged on {self.target}; check its disk")

    def _ask_twice(self, method: Callable[[Agent, Any], T], argument: object) -> T:
        """Ask again if the first try fails, since an idle connection may drop during a build."""
        with suppress(HostLost):
            return self.ask(method, argument)
        return self.ask(method, argument)

    def _died(self) -> bool:
        before = self.hello.boot
        self.close()
        for attempt in range(_RECONNECTIONS):
            time.sleep(_PAUSE_SECONDS * attempt)
            with suppress(HostLost):
                return self.connect().hello.boot != before
        return True


class HostProber:
    """The runner of one probe on a host. The probe's files keep their layout there."""

    def __init__(self, host: Host, probe: Probe, ignored: list[Path]) -> None:
        """Files under `ignored` belong to the build, and are not sent as the probe's."""
        self.probe = probe
        self._host = host
        self._ignored = ignored

    def run(self, attempt: Attempt) -> Observation:
        host = self._host
        sent = files_to_send(self.probe, attempt.driver.env, self._ignored, host.home / "files")
        host.place_build()
        host.place_files(sent.root, {file.relative_to("/"): file for file in sent.files})
        if attempt.against:
            outputs = {Path(file.name): file for file in attempt.against.files()}
            host.place_files(host.home / "against", outputs)
        probe = sent.probe_there(self.probe)
        # The host's libraries are its own, so this machine's paths to libraries stay here.
        variables = {
            name: value
            for name, value in inherited(self.probe).items()
            if not name.startswith("LD_")
        }
        there = self._attempt_there(attempt, sent)
        run, recorded = host.ask(
            Agent.run, fingerprint(probe), probe, there, variables, stand_ins()
        )
        attempt.log.write_bytes(host.ask(Agent.read, there.log))
        if attempt.record:
            for file in recorded:
                (attempt.record.directory / file.name).write_bytes(host.ask(Agent.read, file))
        return replace(run, host=host.target, log=str(attempt.log), time=time.time())

    def _attempt_there(self, attempt: Attempt, sent: SentFiles) -> Attempt:
        home = self._host.home
        driver = attempt.driver
        # Always a new System, because the old one has cached facts about this machine.
        shared = (*driver.system.shared, home) if driver.system.shared else ()
        aliases = tuple(
            (path, self._host.toolchain_there(real) if real in self._host.toolchains else real)
            for path, real in driver.system.aliases
        )
        system = replace(driver.system, shared=shared, aliases=aliases)
        if system.root and system.root in self._host.toolchains:
            system = replace(system, root=self._host.toolchain_there(system.root))
        if system.conda:
            system = replace(system, conda_copy=self._host.toolchain_there(system.conda))
        return replace(
            attempt,
            driver=replace(driver, env=sent.with_paths_there(driver.env), system=system),
            log=home / "log",
            against=Reference(home / "against") if attempt.against else None,
            record=Reference(home / "record") if attempt.record else None,
        )
