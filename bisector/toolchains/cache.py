"""The fetched toolchains, which all of a user's work directories share."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from bisector.storage import read_record, remove, write_record
from bisector.toolchains.lock import Lock

FORMAT = 1


@dataclass(frozen=True)
class CachedToolchain:
    """A toolchain that is whole and can be used."""

    lock: Lock
    bytes: int


class ToolchainCache:
    """Each toolchain is a directory NAME, and a file NAME.json that is written once it is whole."""

    def __init__(self) -> None:
        self.directory = user_cache_path("bisect-driver").resolve() / "toolchains"
        self.downloads = self.directory / "downloads"

    def path(self, lock: Lock) -> Path:
        return self.directory / lock.name

    def has(self, lock: Lock) -> bool:
        return self._marker(lock.name).is_file() and self.path(lock).is_dir()

    def listing(self) -> list[CachedToolchain]:
        """List the whole toolchains, the most recently used first."""
        markers = sorted(self.directory.glob("*.json"), key=os.path.getmtime, reverse=True)
        found = (read_record(each, CachedToolchain, FORMAT, renewable=True) for each in markers)
        return list(filter(None, found))

    @contextmanager
    def in_use(self, name: str) -> Iterator[None]:
        """Keep `prune` away from this toolchain or directory, in every process."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with (self.directory / f"{name}.use").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def fill(self, lock: Lock, install: Callable[[Path], None]) -> None:
        """Install the toolchain unless it is here. Call this while it is `in_use`.

        Packages have their path compiled in, so they are installed in place and not moved there.
        """
        marker, path = self._marker(lock.name), self.path(lock)
        with FileLock(self.directory / f"{lock.name}.lock"):
            if self.has(lock):
                marker.touch()
                return
            remove(marker)
            remove(path)
            try:
                install(path)
                write_record(marker, CachedToolchain(lock, _size(path)), FORMAT)
            except BaseException:
                # An installer's threads may still be writing there, which must not hide its error.
                # What they leave has no marker, so the next attempt and `prune` remove it.
                with suppress(OSError):
                    remove(path)
                raise

    def prune(self, limit: int) -> int:
        """Remove the longest unused toolchains until the rest fit, and return the bytes freed."""
        kept_names, kept_bytes = set(), 0
        for toolchain in self.listing():
            if kept_bytes + toolchain.bytes <= limit:
                kept_names.add(toolchain.lock.name)
                kept_bytes += toolchain.bytes
        before = _size(self.directory)
        for path in filter(Path.is_dir, list(self.directory.glob("*"))):
            if path.name not in kept_names:
                self._remove_unless_in_use(path)
        return before - _size(self.directory)

    def _remove_unless_in_use(self, path: Path) -> None:
        with (self.directory / f"{path.name}.use").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            remove(self._marker(path.name))
            remove(path)

    def _marker(self, name: str) -> Path:
        return self.directory / f"{name}.json"


def _size(directory: Path) -> int:
    """Add up the files' sizes. A file with several hard links counts once."""
    sizes = {}
    for folder, _, names in os.walk(directory):
        for name in names:
            status = os.lstat(os.path.join(folder, name))
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())
