"""Keep what the harness sends to a Dask worker, and run builds there.

Each build runs in a slot: a numbered directory that it sees in place of the work directory.
"""

import fcntl
import os
import pickle
import platform
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from bisector.building.machine import inherited_variables, versions
from bisector.building.objects import PIECE, Manifest, Mirror, Objects
from bisector.building.store import Build
from bisector.building.target import Target, places
from bisector.errors import SetupError
from bisector.history.git import Git
from bisector.layout import NAMES_IN_WORK, InWork
from bisector.probing.device import boot
from bisector.process import OWNER, bubblewrap
from bisector.process.sandbox import seen_at
from bisector.remote.pieces import Piece, store_pieces
from bisector.remote.runtime import code_key
from bisector.remote.slot import BORROWED, Job
from bisector.storage import remove
from bisector.text import plain

_SET_BY_DASK = (
    "DASK_",
    "MALLOC_TRIM_THRESHOLD_",
    "PYTHONHASHSEED",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
)
_POLL_SECONDS = 0.1
"""A build is checked this often for cancellation, so that its slot is soon free again."""
_ERROR_CHARACTERS = 400
"""Only the end of a traceback is shown, since that names the error."""


def toolchain_of(target: Target) -> dict[str, str]:
    """Describe what this machine would build the target with."""
    found = {"the release of bisect-driver": code_key()[:12]}
    if target.system.root in target.toolchains:  # The whole root is sent.
        return found | {"the architecture": platform.machine()}
    # Copying the system also drops the properties that it cached on the harness's machine.
    system = replace(target.system, conda=None)
    found["the root"] = system.problem or "usable"
    if target.system.conda:  # Those tools are sent, so only the rest has to be the same.
        return found | versions((), system, None)
    return found | versions(target.required, system, target.env.get("PATH"))


@dataclass(frozen=True)
class WorkerCache:
    """One work directory's files on one machine, which that machine's workers share."""

    work: Path
    name: str
    environment: Mapping[str, str] | None
    """The harness's variables if the workers are a local cluster, which shares its files."""

    @property
    def local(self) -> bool:
        return self.environment is not None

    @property
    def _home(self) -> Path:
        if self.local:
            return self.work / InWork.SLOTS
        return user_cache_path("bisect-driver") / "slots" / self.name

    @property
    def _objects(self) -> Objects:
        return Objects(self._home / "objects")

    def describe(self, target: Target) -> tuple[str, bool, dict[str, str]]:
        """Give this machine's boot id, whether bubblewrap works, and its tools for the target."""
        return boot(), bool(bubblewrap()), toolchain_of(target)

    def lacking(self, digests: Sequence[str]) -> list[str]:
        """Say which of these files, named by their hashes, this machine does not have."""
        return self._objects.lacking(digests)

    def take(self, batch: Sequence[Piece]) -> None:
        store_pieces(self._objects, batch)

    def read(self, wanted: Sequence[tuple[str, int]]) -> list[bytes]:
        """Read the piece at each offset, for as many of the files as fit in one message."""
        found: list[bytes] = []
        for digest, offset in wanted:
            with self._objects.path(digest).open("rb") as file:
                file.seek(offset)
                found.append(file.read(PIECE))
            if sum(map(len, found)) >= PIECE:
                break
        return found

    def has_toolchain(self, name: str) -> bool:
        return (self._home / "toolchains" / f"{name}.whole").exists()

    def add_toolchain(self, name: str, manifest: Manifest) -> None:
        """Put a toolchain together from the files that were sent for it."""
        folder = self._home / "toolchains"
        folder.mkdir(exist_ok=True)
        with FileLock(folder / f"{name}.lock"):
            if not self.has_toolchain(name):
                Mirror(folder / name, self._objects).restore(manifest)
                (folder / f"{name}.whole").touch()

    def commits(self, project: str) -> list[str]:
        """List the commits that this machine has with all their history."""
        return [path.name for path in (self._repository(project) / "have").iterdir()]

    def add_commits(self, project: str, pack: str, commits: Sequence[str], form: str) -> None:
        """Add a git pack that was sent as the file `pack`. `form` is git's object format."""
        repository, file = self._repository(project), self._objects.path(pack)
        git = Git(repository, {})
        git("init", "--quiet", "--bare", f"--object-format={form}")
        target = file.rename(repository / "objects" / "pack" / f"pack-{pack}.pack")
        git("index-pack", target)
        for commit in commits:
            (repository / "have" / commit).touch()

    def build(self, job: Job, files: Mapping[Path, tuple[str, int]]) -> tuple[Build, bytes] | None:
        """Run a build, and give it with its log, or None if it was cancelled.

        `files` has the hash and the mode of each file that the build is to see at a path.
        """
        target = job.request.target
        # Copying the system drops the properties that it cached on the harness's machine.
        uncached = replace(target, system=replace(target.system))
        job = replace(job, request=replace(job.request, target=uncached))
        with self._free_slot() as slot:
            remove(slot / "answer")
            command = [sys.executable, "-Pm", "bisector.remote.slot"]
            command = seen_at(self._view(slot, target, files), command)
            with (slot / "errors").open("wb") as errors:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=errors,
                    stderr=errors,
                    cwd="/",
                    env=self._variables(target),
                    start_new_session=True,
                )
            with process:  # Leaving this block closes its input, which stops it, and waits.
                assert process.stdin
                pickle.dump(job, process.stdin)
                process.stdin.flush()
                while process.poll() is None and not _cancelled():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
            if not (slot / "answer").exists():
                if _cancelled() or process.returncode not in (1, 2):
                    return None
                said = plain((slot / "errors").read_text(errors="replace")).strip()
                said = said[-_ERROR_CHARACTERS:]
                raise SetupError(f"a build cannot start on a worker: {said}")
            answer = pickle.loads((slot / "answer").read_bytes())
            if isinstance(answer, str):
                raise SetupError(f"on a worker: {answer}")
            return answer, (slot / Path(answer.log).relative_to(self.work)).read_bytes()

    def tidy(self) -> None:
        """Remove the files that were built, which are in the harness's store by now."""
        remove(self._home / "objects")

    def _repository(self, project: str) -> Path:
        path = self._home / f"{project}-repo.git"
        (path / "have").mkdir(parents=True, exist_ok=True)
        return path

    def _view(
        self, slot: Path, target: Target, files: Mapping[Path, tuple[str, int]]
    ) -> dict[Path, Path]:
        """Say what the build is to see at each path: the slot in place of the work directory."""
        work, local = self.work, self.local
        own = places(work, target.project)["SOURCE_DIR"].with_name("repo.git")
        repository = own if local and own.exists() else self._repository(target.project)
        view = {
            work: slot,
            work / InWork.STORE: self._home / "objects",
            work / BORROWED: repository / "objects",
        }
        view[work / InWork.CACHE / "ccache"] = (
            work / InWork.CACHE if local else self._home
        ) / "ccache"
        view |= {
            path: slot / f"writable-{n}"
            for n, path in enumerate(target.writable)
            if not (local or path.exists())
        }
        if not local:
            view |= {path: self._home / "toolchains" / path.name for path in target.toolchains}
        for folder in view.values():
            folder.mkdir(parents=True, exist_ok=True)
        if local:  # The user may keep files of their own in the work directory.
            view |= {
                path: path
                for path in work.iterdir()
                if path.exists()
                and path.name not in {*NAMES_IN_WORK, "answer", "errors", "lock"}
                and not path.name.endswith(("-wal", ".partial"))
            }
        elif not (home := Path(target.env["RECIPE_DIR"])).exists():
            view[home / ".here"] = slot / "lock"
        for n, (path, (digest, mode)) in enumerate(files.items()):
            remove(copy := slot / f"file-{n}")
            self._objects.get(digest, copy)
            copy.chmod(mode)
            view[path] = copy
        return view

    def _variables(self, target: Target) -> dict[str, str]:
        """Give the environment of a build, without what Dask has added to the worker's."""
        env = self.environment
        if env is None:
            keyed = inherited_variables(())
            env = {
                k: v
                for k, v in os.environ.items()
                if not k.startswith(_SET_BY_DASK) and k not in keyed
            }
        return {**env, **target.inherited, OWNER: str(self.work)}

    @contextmanager
    def _free_slot(self) -> Iterator[Path]:
        """Lock the first slot that no other build is using, and give its directory."""
        for number in count():
            slot = self._home / str(number)
            slot.mkdir(parents=True, exist_ok=True)
            with (slot / "lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield slot
                return


def _cancelled() -> bool:
    """Say whether this task was cancelled, which also happens when the harness is killed.

    Dask does not stop a running task. It only marks it, so the task has to ask.
    """
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled"
