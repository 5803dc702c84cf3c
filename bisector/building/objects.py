"""Files stored once under their hash, and directories saved to and restored from them."""

import hashlib
import json
import os
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from bisector.errors import SetupError
from bisector.records import from_json
from bisector.storage import remove
from bisector.text import fingerprint

T = TypeVar("T")


class DamagedError(SetupError):
    """A stored file is missing or is not what it was. Building again cures it."""


class Entry(NamedTuple):
    """A file, link or directory in a manifest."""

    mode: int
    content: str
    """A file's hash, a link's target, or nothing for a directory."""
    mtime: int

    def same_as(self, other: "Entry") -> bool:
        return (self.mode, self.content) == (other.mode, other.content)


PIECE = 8 << 20
"""Files go to other machines in pieces of this many bytes."""

Manifest = dict[str, Entry]
_Stamp = tuple[int, int, int, int, int]
_MTIME = 3
"""The place of the time of modification in a stamp."""


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(PIECE), b"")


def identity(manifest: Manifest) -> str:
    """Make a hash that is the same for the same files, whenever they were written."""
    return fingerprint({name: entry[:2] for name, entry in manifest.items()})


class Objects:
    """Files that are named by their hashes. All that is read is checked against its name."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        directory.mkdir(parents=True, exist_ok=True)

    def sweep(self) -> None:
        """Remove what a killed run was writing."""
        for partial in self._directory.glob("incoming*"):
            remove(partial)

    @property
    def _incoming(self) -> Path:
        return self._directory / f"incoming-{threading.get_native_id()}"

    def path(self, digest: str) -> Path:
        return self._directory / digest

    def lacking(self, digests: Iterable[str]) -> list[str]:
        return [digest for digest in set(digests) if not self.path(digest).is_file()]

    def receive(self, digest: str, pieces: Iterable[bytes]) -> None:
        """Store what another machine sent."""
        with self._incoming.open("wb") as file:
            file.writelines(pieces)
        if _hash(self._incoming) != digest:
            raise DamagedError(f"the file {digest[:12]} arrived damaged")
        self._incoming.replace(self.path(digest))

    def contents(self, manifests: Iterable[str]) -> set[str]:
        """List the manifests themselves and the files that they name."""
        found = set(manifests)
        entries = [entry for digest in found for entry in self.manifest(digest).values()]
        return found | {entry.content for entry in entries if stat.S_ISREG(entry.mode)}

    def merged(self, manifests: Iterable[str]) -> Manifest:
        """Lay each install over those before it."""
        entries = {k: v for digest in manifests for k, v in self.manifest(digest).items()}
        return {name: entries[name] for name in sorted(entries, key=lambda n: n.split("/"))}

    def put(self, file: Path) -> str:
        digest = _hash(file)
        stored = self._directory / digest
        if not stored.exists() or stored.stat().st_size != file.stat().st_size:
            shutil.copyfile(file, self._incoming)
            self._incoming.replace(stored)
        return digest

    def get(self, digest: str, destination: Path) -> None:
        stored = self._directory / digest
        if not stored.is_file() or _hash(Path(shutil.copyfile(stored, destination))) != digest:
            raise DamagedError(f"{stored} is damaged")

    def sizes(self) -> dict[str, int]:
        return {entry.name: entry.stat().st_size for entry in os.scandir(self._directory)}

    def drop(self, digest: str) -> None:
        remove(self._directory / digest)

    def drop_damaged(self) -> None:
        """Remove every damaged file, so that a new build does not count on one."""
        for stored in self._directory.iterdir():
            if not stored.is_file() or _hash(stored) != stored.name:
                remove(stored)

    def put_json(self, value: object) -> str:
        content = json.dumps(value).encode()
        digest = hashlib.sha256(content).hexdigest()
        self._incoming.write_bytes(content)
        self._incoming.replace(self._directory / digest)
        return digest

    def get_json(self, digest: str, kind: type[T]) -> T:
        stored = self._directory / digest
        if not stored.is_file() or _hash(stored) != digest:
            raise DamagedError(f"{stored} is damaged")
        return from_json(kind, json.loads(stored.read_bytes()))

    def manifest(self, digest: str) -> Manifest:
        return self.get_json(digest, Manifest)


class Mirror:
    """A directory that takes on one stored state after another, touching only what differs."""

    def __init__(self, path: Path, objects: Objects) -> None:
        self.path, self._objects = path, objects
        self._known: dict[str, tuple[_Stamp, str]] = {}
        """The hash of each file, for as long as its stamp stays the same."""
        self._touched: Manifest = {}

    def save(self, moving: Sequence[Path] = ()) -> Manifest:
        """Store the directory. A link into a `moving` directory is saved as its target is now."""
        manifest = {}
        for name, status in _walk(self.path, moving):
            manifest[name] = _entry(self.path / name, status, self._objects.put)
            if stat.S_ISREG(status.st_mode):
                self._known[name] = _stamp(status), manifest[name].content
        return manifest

    def restore(self, manifest: Manifest, *, with_new_times: bool = False) -> None:
        """Make the directory as the manifest says, whatever a build or a probe did to it.

        With new times, `make` and the like notice a changed file even if it is an older one.
        """
        if self.path.is_symlink() or not self.path.is_dir():
            remove(self.path)
            self.path.mkdir()
        present = set()
        for name, status in _walk(self.path):
            if name in manifest and self._intact(name, status, manifest[name]):
                present.add(name)
            else:
                remove(self.path / name)
        for name, entry in manifest.items():
            if name not in present:
                mtime = time.time_ns() if with_new_times else entry.mtime
                self._place(name, entry._replace(mtime=mtime))

    def touch_changed(self, manifest: Manifest) -> None:
        """Give the present time to each restored file that differs from the last call's."""
        now = time.time_ns()
        for name, entry in manifest.items():
            before = self._touched.get(name)
            if not stat.S_ISREG(entry.mode):
                continue
            mtime = before.mtime if before and before.same_as(entry) else now
            if self._known[name][0][_MTIME] != mtime:
                os.utime(self.path / name, ns=(mtime, mtime))
                self._known[name] = _stamp((self.path / name).lstat()), entry.content
            self._touched[name] = entry._replace(mtime=mtime)

    def _intact(self, name: str, status: os.stat_result, entry: Entry) -> bool:
        if stat.S_ISDIR(entry.mode):
            return stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_IRWXU == stat.S_IRWXU
        if status.st_mode != entry.mode:
            return False
        if stat.S_ISLNK(entry.mode):
            return os.readlink(self.path / name) == entry.content
        return self._known.get(name) == (_stamp(status), entry.content)

    def _place(self, name: str, entry: Entry) -> None:
        path = self.path / name
        if stat.S_ISDIR(entry.mode):
            path.mkdir(stat.S_IMODE(entry.mode) | stat.S_IRWXU)
        elif stat.S_ISLNK(entry.mode):
            path.symlink_to(entry.content)
        else:
            self._objects.get(entry.content, path)
            path.chmod(stat.S_IMODE(entry.mode))
            os.utime(path, ns=(entry.mtime, entry.mtime))
            self._known[name] = _stamp(path.lstat()), entry.content


def _walk(
    top: Path, moving: Sequence[Path] = (), below: str = ""
) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each entry, parents first. The caller may remove one before its children come."""
    directory = top / below
    for item in sorted(os.listdir(directory)) if directory.is_dir() else ():
        if item == ".git":
            continue
        name, path = os.path.join(below, item), directory / item
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode) and moving and path.exists():
            target = path.resolve()
            loops = directory.resolve().is_relative_to(target)
            if not loops and any(target.is_relative_to(place) for place in moving):
                status = path.stat()
        if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
            yield name, status
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(top, moving, name)


def _entry(path: Path, status: os.stat_result, hash_of: Callable[[Path], str]) -> Entry:
    content = ""
    if stat.S_ISLNK(status.st_mode):
        content = os.readlink(path)
    elif stat.S_ISREG(status.st_mode):
        content = hash_of(path)
    return Entry(status.st_mode, content, status.st_mtime_ns)


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns


def describe_directory(directory: Path) -> tuple[Manifest, dict[str, Path]]:
    """Make a directory's manifest without storing its files, and say where each hash's file is."""
    manifest, sources = Manifest(), {}
    for name, status in _walk(directory):
        manifest[name] = _entry(directory / name, status, _hash)
        if stat.S_ISREG(status.st_mode):
            sources[manifest[name].content] = directory / name
    return manifest, sources
