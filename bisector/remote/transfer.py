"""Take a build request to a Dask worker: send what it lacks, and fetch what it built."""

import os
import stat
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from bisector.building.builder import Builder
from bisector.building.inputs import Inputs
from bisector.building.objects import PIECE, DamagedError, Objects, describe_directory
from bisector.building.store import Build
from bisector.building.target import BuildRequest
from bisector.history import Clone
from bisector.layout import InWork
from bisector.masking import without_credentials
from bisector.recipe.named import digests
from bisector.records import to_json
from bisector.remote.pieces import send_in_pieces
from bisector.remote.slot import Job
from bisector.remote.worker_cache import WorkerCache

T = TypeVar("T")


class WorkerLost(Exception):
    """The worker was lost, or the request was cancelled."""


class BuildTransfer:
    """The exchange with one worker. It runs in a thread of its own, and touches no database."""

    def __init__(self, client: Any, worker: str, cache: WorkerCache, stop: threading.Event) -> None:
        self._client = client
        self._worker = worker
        self._cache = cache
        self._stop = stop

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Call a function on this worker and no other, since only this one has its inputs."""
        from distributed import KilledWorker

        client, worker = self._client, self._worker
        # In a closure, since Dask takes apart the tuples and dataclasses among a task's arguments.
        future = client.submit(
            lambda: function(*args),
            workers=[worker],
            pure=False,
            key=f"bisect-{os.urandom(8).hex()}",
        )
        try:
            while not self._stop.is_set() and worker in client.nthreads():
                with suppress(TimeoutError):
                    if error := future.exception(0.25):
                        raise error
                    result: T = future.result(30)
                    return result
        except KilledWorker:
            pass
        finally:
            future.cancel()
        raise WorkerLost

    def carry_out(self, request: BuildRequest, builder: Builder, log_bytes: int) -> Build:
        """Send what the build needs, have it made, and fetch its files into the store."""
        target = request.target
        history = builder.stack.projects[target.project].history
        objects = builder.store.objects
        cache = self._cache
        local = cache.local
        if not local:
            self._send_toolchains(target.toolchains)
        programs = os.get_exec_path(target.env if "PATH" in target.env else None)
        named = [] if local else [file for file in target.files if str(file.parent) not in programs]
        files = dict(
            zip((Path(os.path.abspath(file)) for file in named), digests(named), strict=True)
        )
        sources = {
            digest: objects.path(digest) for digest in objects.contents(request.dependencies)
        }
        if lacking := objects.lacking(sources):
            raise DamagedError(f"{objects.path(lacking[0])} is missing")
        self._send(sources | {digest: file for file, digest in files.items()})
        repository = None
        if isinstance(history, Clone):
            repository = self._repository(history, request, local=local)
        modes = {f: (digest, stat.S_IMODE(f.stat().st_mode)) for f, digest in files.items()}
        own = history.origin if local and isinstance(history.origin, Path) else None
        job = Job(request, cache.work, log_bytes, repository, builder.clones, own)
        if not (answer := self.call(cache.build, job, modes)):
            raise WorkerLost
        build, log = answer
        path = cache.work / InWork.LOGS / Path(build.log).name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(log)
        self._fetch(objects, [*build.manifests.values(), *build.descriptive_objects])
        self._fetch(objects, list(objects.contents(build.manifests.values())))
        if build.inputs and not local:
            theirs = objects.get_json(build.inputs[0], Inputs)
            ours = theirs.from_a_worker(Path(target.env["RECIPE_DIR"]))
            build = replace(build, inputs=[objects.put_json(to_json(ours))])
        return replace(build, log=str(path))

    def _send_toolchains(self, directories: Sequence[Path]) -> None:
        for directory in directories:
            if not self.call(self._cache.has_toolchain, directory.name):
                manifest, sources = describe_directory(directory)
                self._send(sources)
                self.call(self._cache.add_toolchain, directory.name, manifest)

    def _repository(self, clone: Clone, request: BuildRequest, *, local: bool) -> dict[str, str]:
        target, git = request.target, clone.git
        commits = [target.commit, *(patch for patch in target.patches if isinstance(patch, str))]
        if not local and {*commits} - {*(have := self.call(self._cache.commits, target.project))}:
            known = git("cat-file", "--batch-check=%(objectname)", lines=have).splitlines()
            lines = [*commits, *(f"^{name}" for name in known if "missing" not in name)]
            with TemporaryDirectory(dir=clone.path) as folder:
                git(
                    "pack-objects", "--quiet", "--revs", "--include-tag", f"{folder}/p", lines=lines
                )
                pack = next(Path(folder).glob("*.pack"))
                digest, form = digests([pack])[0], git("rev-parse", "--show-object-format")
                self._send({digest: pack})
                self.call(self._cache.add_commits, target.project, digest, commits, form)
        config = (clone.path / "config").read_text(encoding="utf-8", errors="replace")
        form = "--format=%(objectname) %(refname)%0a"
        tags = git("for-each-ref", form, f"--merged={target.commit}", "refs/tags").split("\n\n")
        files = {"config": config if local else without_credentials(config)}
        files["packed-refs"] = "".join(f"{line.strip()}\n" for line in tags if line.strip())
        shallow = clone.path / "shallow"
        return files | ({"shallow": shallow.read_text()} if shallow.exists() else {})

    def _send(self, sources: Mapping[str, Path]) -> None:
        lacking = self.call(self._cache.lacking, list(sources)) if sources else ()
        send_in_pieces(sources, lacking, lambda batch: self.call(self._cache.take, batch))

    def _fetch(self, objects: Objects, names: list[str]) -> None:
        wanted = objects.lacking(names)
        while wanted:
            firsts = self.call(self._cache.read, [(digest, 0) for digest in wanted])
            for digest, first in zip(wanted, firsts, strict=False):
                objects.receive(digest, self._rest(digest, first))
            wanted = wanted[len(firsts) :]

    def _rest(self, digest: str, piece: bytes) -> Iterator[bytes]:
        offset = 0
        while True:
            yield piece
            offset += len(piece)
            if len(piece) < PIECE:
                return
            piece = self.call(self._cache.read, [(digest, offset)])[0]
