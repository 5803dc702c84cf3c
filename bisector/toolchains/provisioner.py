"""Turn a request into a toolchain on the disk: solve it once, lock it, and fetch it once."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bisector.errors import SetupError
from bisector.model import Event, Progress
from bisector.text import counted, megabytes
from bisector.toolchains import conda, debian
from bisector.toolchains.cache import ToolchainCache
from bisector.toolchains.lock import Lock, Request
from bisector.toolchains.lock_file import LockFile

_UNPACKED_RATIO = 3
"""Unpacked, a toolchain takes at least this many times the size of its download."""


class FetchError(SetupError):
    """A toolchain cannot be had, or may not be fetched."""


class Provisioner:
    """Provisions for one work directory. What it handed out cannot be pruned until it is closed."""

    def __init__(self, work: Path, progress: Progress, *, offline: bool) -> None:
        self.lock_file = LockFile(work)
        self.cache = ToolchainCache()
        self._progress = progress
        self.offline = offline
        self._in_use = ExitStack()
        self._ready: set[str] = set()

    def close(self) -> None:
        self._in_use.close()

    def known_lock(self, request: Request) -> Lock | None:
        """Find the request's lock in the work directory or else in the cache, with no download."""
        if lock := self.lock_file.get(request):
            return lock
        cached = (toolchain.lock for toolchain in self.cache.listing())
        return next((lock for lock in cached if lock.request == request), None)

    def lock(self, request: Request, where: str) -> Lock:
        """Return the work directory's lock for the request. `where` is its place in the recipe."""
        if lock := self.lock_file.get(request):
            return lock
        lock = self.known_lock(request)
        if lock is None:
            self._refuse_if_offline(str(request), where)
            self._progress(Event("doing", f"solving {request}"))
            with self._fetching(request, where):
                solve = debian.solve if request.suite else conda.solve
                lock = solve(request, self.cache.downloads)
        self.lock_file.add(lock)
        return lock

    def provide(self, request: Request, where: str) -> Path:
        """Return the toolchain's directory, after fetching it if need be."""
        lock = self.lock(request, where)
        if lock.name not in self._ready:
            self._in_use.enter_context(self.cache.in_use(lock.name))
            self.cache.fill(lock, lambda directory: self._install(lock, directory, where))
            self._ready.add(lock.name)
        return self.cache.path(lock)

    def _install(self, lock: Lock, directory: Path, where: str) -> None:
        size = f"{counted(len(lock.packages), 'package')}, {megabytes(lock.bytes)}"
        self._refuse_if_offline(f"{lock.request} ({size})", where)
        self._progress(Event("note", f"fetching {lock.request} ({size})"))

        def tell(share: float) -> None:
            share = min(share, 1.0)
            text = f"fetching the toolchain: {share:.0%} of {megabytes(lock.bytes)}"
            self._progress(Event("doing", text, task=lock.name, share=share))

        cure = f"If the locked versions are gone, delete {self.lock_file.path} to solve again"
        with self._fetching(lock.request, where, cure):
            free = shutil.disk_usage(self.cache.directory).free
            if free < _UNPACKED_RATIO * lock.bytes:
                raise SetupError(
                    f"the disk that holds {self.cache.directory} is too full, with "
                    f"{megabytes(free)} free; free some space, or move XDG_CACHE_HOME"
                )
            install = debian.install if lock.request.suite else conda.install
            install(lock, directory, self.cache.downloads, tell)

    def _refuse_if_offline(self, what: str, where: str) -> None:
        if self.offline:
            raise FetchError(f"{where}: without --offline, this would fetch {what}")

    @contextmanager
    def _fetching(self, request: Request, where: str, cure: str = "") -> Iterator[None]:
        try:
            with self.cache.in_use(self.cache.downloads.name):
                yield
        except (SetupError, OSError) as error:
            raise FetchError(
                f"{where}: cannot fetch {request}: {error}. Nothing was recorded for this step. "
                f"{cure}".strip()
            ) from None
