"""A test host: keep its copy of the build and the probe up to date, and run the probe there."""

import os
import pickle
import re
import stat
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bisector.building.objects import Entry, Manifest, Objects, pieces
from bisector.errors import SetupError
from bisector.model import Observation
from bisector.probing.isolation import Driver
from bisector.probing.keys import inherited, named_files
from bisector.probing.prober import Attempt
from bisector.probing.reference import Reference
from bisector.recipe import Probe
from bisector.recipe.named import digests
from bisector.remote.link import HostLost, Link, Message
from bisector.storage import stamps
from bisector.text import fingerprint

_TRIES, _PAUSE = 3, 1.5


class Host:
    """A lost connection is made again. If that fails, or the host has rebooted, it has died."""

    def __init__(self, target: str, work: Path, objects: Objects, silence: float) -> None:
        self.target, self._work, self._objects, self._silence = target, work, objects, silence
        self._link: Link | None = None
        self._mirrored: dict[Path, str] = {}
        self._stamps: dict[str, list[Any]] = {}
        self._hashes: dict[tuple[str, int, int], str] = {}
        self.wanted: dict[Path, str] = {}
        """The manifest of each of the build's directories, for the next run."""
        try:
            self.hello = self.connect().hello
        except HostLost as error:
            raise SetupError(f"{error}; make sure that `ssh {target} true` works") from None
        self.machine: list[str] = [target, *self.hello["facts"]]
        self.home = Path(self.hello["home"])

    def connect(self) -> Link:
        """Raises HostLost."""
        if self._link is None:
            self._link, self._mirrored = Link(self.target, self._work, self._silence), {}
            if hasattr(self, "hello"):
                if self._link.hello["facts"] != self.hello["facts"]:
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

    def ask(self, do: str, payload: bytes = b"", **fields: Any) -> Message:
        """Raises HostLost, once it knows whether the host died."""
        try:
            link = self.connect()
            link.send({"do": do, **fields}, payload)
            for path in fields["digests"].values() if do == "take" else ():
                for piece in (*pieces(Path(path)), b""):
                    link.send({}, piece)
            return link.receive()
        except HostLost as lost:
            lost.probing, lost.died = do == "run", self._died()
            raise

    def stamps(self, paths: list[str]) -> list[Any]:
        if new := [path for path in paths if path not in self._stamps]:
            found = {stamp[0]: stamp for stamp in self._ask_twice("stamps", paths=new)["stamps"]}
            self._stamps |= {path: found.get(path, []) for path in new}
        return [self._stamps[path] for path in paths]

    def installed_driver(
        self, icd: str | Path, env: Mapping[str, str], device: str | None
    ) -> Driver:
        found = self._ask_twice("driver", icd=str(icd))
        library = found["library"] and Path(found["library"])
        return Driver(str(icd), library, found["missing"], env, device)

    def place_build(self) -> None:
        for path, digest in self.wanted.items():
            manifest = self._objects.manifest(digest)
            files = (entry.content for entry in manifest.values() if stat.S_ISREG(entry.mode))
            self._mirror(path, manifest, {name: self._objects.path(name) for name in files})

    def place_files(self, to: Path, files: Mapping[Path, Path]) -> None:
        """`files` has each one's place under `to`, and where it is here."""
        manifest, sources = Manifest(), {}
        for name, path in sorted(files.items()):
            for stamp in stamps([str(path)]):
                if stamp not in self._hashes:
                    self._hashes[stamp] = digests([path])[0]
                for folder in reversed(name.parents[:-1]):
                    manifest[str(folder)] = Entry(stat.S_IFDIR | 0o755, "", 0)
                manifest[str(name)] = Entry(path.stat().st_mode, self._hashes[stamp], stamp[2])
                sources[self._hashes[stamp]] = path
        self._mirror(to, manifest, sources)

    def _mirror(self, path: Path, manifest: Manifest, sources: Mapping[str, Path]) -> None:
        """Only the files that the host does not have yet are sent."""
        for _ in range(2):
            known = self._mirrored.pop(path, None) == (name := fingerprint(manifest))
            if not known and (lacking := self.ask("lacking", digests=[*sources])[0]["digests"]):
                self.ask("take", digests={digest: str(sources[digest]) for digest in lacking})
            if not self.ask("mirror", path=str(path), entries=None if known else manifest)[0]:
                self._mirrored[path] = name
                return
        raise SetupError(f"files keep arriving damaged on {self.target}; check its disk")

    def _ask_twice(self, do: str, **fields: Any) -> dict[str, Any]:
        """An idle connection may have dropped during a long build."""
        with suppress(HostLost):
            return self.ask(do, **fields)[0]
        return self.ask(do, **fields)[0]

    def _died(self) -> bool:
        before = self.hello["boot"]
        self.close()
        for attempt in range(_TRIES):
            time.sleep(_PAUSE * attempt)
            with suppress(HostLost):
                return bool(self.connect().hello["boot"] != before)
        return True


class HostProber:
    """The probe's files keep their layout, under the host's own directory."""

    def __init__(self, host: Host, probe: Probe, ignored: list[Path]) -> None:
        self._host, self.probe, self._ignored = host, probe, ignored

    def run(self, attempt: Attempt) -> Observation:
        host, probe, driver = self._host, self.probe, attempt.driver
        homes = {probe.directory, Path(driver.env.get("RECIPE_DIR", probe.directory))}
        named = named_files(probe, driver.env, self._ignored)
        files = {*probe.files, *(f for f in named if any(map(f.is_relative_to, homes)))}
        files |= {
            module for f in probe.files if f.suffix == ".py" for module in f.parent.glob("*.py")
        }
        files = {Path(os.path.normpath(file)) for file in files}
        host.place_build()
        host.place_files(host.home / "files", {file.relative_to("/"): file for file in files})
        there = {"against": attempt.against, "record": attempt.record}
        there = {name: Reference(host.home / name) for name, given in there.items() if given}
        if attempt.against:
            outputs = {Path(file.name): file for file in attempt.against.files()}
            host.place_files(host.home / "against", outputs)
        moved = _Mover(files | homes, host.home / "files")
        driver = replace(driver, env=moved(driver.env), system=replace(driver.system))
        if driver.system.shared:
            driver = replace(
                driver, system=replace(driver.system, shared=(*driver.system.shared, host.home))
            )
        copy = replace(probe, directory=Path(moved(str(probe.directory))), plan=moved(probe.plan))
        command = probe.spec.command
        for program in filter(lambda file: os.access(file, os.X_OK), files if command else ()):
            pattern = rf"(?<![\w/.}}-]){re.escape(str(program))}(?![\w.-])"
            command = re.sub(pattern, moved(str(program)).replace("\\", r"\\"), command or "")
        changed = {"command": command, "env": moved(probe.spec.env)}
        copy = replace(copy, spec=probe.spec.model_copy(update=changed))
        variables = {k: v for k, v in inherited(probe).items() if not k.startswith("LD_")}
        request = pickle.dumps((copy, replace(attempt, driver=driver, **there), variables))  # type: ignore[arg-type]
        answer, log = host.ask("run", request, name=fingerprint(copy))
        attempt.log.write_bytes(log)
        for name in answer["recorded"] if attempt.record else ():
            content = host.ask("read", path=str(host.home / "record" / name))[1]
            (attempt.record.directory / Path(name).name).write_bytes(content)  # type: ignore[union-attr]
        observation = Observation.from_json(answer["run"])
        return replace(
            observation,
            host=host.target,
            log=str(attempt.log),
            loaded=answer["loaded"],
            time=time.time(),
        )


class _Mover:
    """Rewrites the paths of what was sent, wherever they stand in plain data."""

    def __init__(self, sent: Iterable[Path], to: Path) -> None:
        self._sent, self._to = {str(path) for path in sent}, to

    def __call__(self, value: Any) -> Any:
        if isinstance(value, str):
            path = os.path.normpath(value) if value.startswith("/") else value
            return f"{self._to}{path}" if path in self._sent else value
        if isinstance(value, Mapping):
            return {key: self(item) for key, item in value.items()}
        return [self(item) for item in value] if isinstance(value, list) else value
