"""Open versioned databases and files, write and remove files safely, and notice a full disk."""

import json
import os
import re
import shutil
import sqlite3
import stat
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from bisector.errors import SetupError
from bisector.records import from_json, to_json

T = TypeVar("T")

# Kernel graphics drivers use the same error for a full GPU, and that is a symptom.
_FULL = re.compile(r"^(?!.*(?:drm|ioctl)).*(No space left on device|Disk quota exceeded)", re.M)
_SEARCHED_CHARACTERS = 1 << 20
"""A full disk soon ends a step, so only the end of a long output is searched."""

# A failed write can leave a little room, so a disk counts as full when it has less than this free.
# The limit is lower on a small disk, which would otherwise always count as full.
_LEAST_FREE_BYTES = 32 << 20
_LEAST_FREE_PERCENT = 2
_LEAST_FREE_INODES = 8


@dataclass(frozen=True)
class _Versioned:
    format: int


def open_database(
    path: Path, formats: Sequence[str], *, renewable: bool = False
) -> sqlite3.Connection:
    """Open an SQLite database, and bring it up to date. A newer one is refused, unchanged.

    Each statement on the connection is committed at once. `formats` has, for each version, the
    statements that upgrade the version before it. A damaged database that is `renewable` is moved
    to NAME.damaged, and an empty one takes its place.
    """
    version = len(formats)
    database = sqlite3.connect(path, isolation_level=None)
    try:
        found = database.execute("PRAGMA user_version").fetchone()[0]
        if found > version:
            raise _newer(path, found, version)
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL")
        if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(verdict.splitlines()[-1])
        if steps := "; ".join(formats[found:]):
            database.executescript(f"BEGIN; {steps}; PRAGMA user_version = {version}; COMMIT")
    except BaseException as error:
        database.close()
        if type(error) is sqlite3.DatabaseError:
            if renewable:
                path.replace(f"{path}.damaged")
                remove(Path(f"{path}-wal"))
                return open_database(path, formats)
            raise _damaged(path, error) from None
        raise
    return database


def require_room(places: Iterable[Path], output: str) -> None:
    """Raise SetupError if a disk is full, so that a failure is not blamed on the commit.

    Both the free space and the failed step's `output` are checked: some drivers never mention the
    disk, and some compilers free the space again as they die.
    """
    cure = "Nothing was recorded for this step; free some space and run the same command again"
    for place in places:
        disk = os.statvfs(place)
        free, size = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
        out_of_bytes = free < min(_LEAST_FREE_BYTES, size * _LEAST_FREE_PERCENT / 100)
        # Some file systems have no fixed number of inodes, and report a total of 0.
        out_of_inodes = disk.f_files > 0 and disk.f_favail < _LEAST_FREE_INODES
        if out_of_bytes or out_of_inodes:
            raise SetupError(f"the disk that holds {place} is full. {cure}")
    if complaint := _FULL.search(output[-_SEARCHED_CHARACTERS:]):
        raise SetupError(f"a disk is full ({complaint[1]}). {cure}")


def stamps(paths: Iterable[str]) -> list[tuple[str, int, int]]:
    """Give the size and time of each file that exists, which is cheaper than hashing large ones."""
    found = [(path, os.stat(path)) for path in paths if os.path.exists(path)]
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]


def read_record(path: Path, kind: type[T], version: int, *, renewable: bool = False) -> T | None:
    """Read what `write_record` wrote, or give None if there is no such file.

    A format newer than `version` is refused. So is a damaged file, unless it is `renewable`: it
    holds nothing that cannot be made again, and then counts as missing.
    """
    try:
        fields = json.loads(path.read_bytes())
        if (found := from_json(_Versioned, fields).format) > version:
            raise _newer(path, found, version)
        return from_json(kind, fields)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        if renewable:
            return None
        raise _damaged(path, error) from None


def write_record(path: Path, record: object, version: int) -> None:
    write_whole(path, record_text(record, version))


def record_text(record: object, version: int) -> str:
    """Give a dataclass as the text of a JSON object, with `version` as its `format`."""
    return json.dumps({"format": version, **to_json(record)}, indent=1)


def _damaged(path: Path, error: Exception) -> SetupError:
    return SetupError(f"{path} is damaged ({error}); move it away and run again")


def _newer(path: Path, found: int, version: int) -> SetupError:
    return SetupError(
        f"{path} has format {found}, and this release reads up to {version}; upgrade "
        "bisect-driver, or use another --work-dir"
    )


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file atomically, so that it has the old content or the new even after a kill."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    # Standard output may be a file that the shell appends to, which must not be replaced.
    if path == Path("/dev/stdout"):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    if path.exists() and not path.is_file():  # such as a named pipe
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(data)
    partial.replace(path)


def remove(path: Path) -> None:
    """Remove a file, link or tree, read-only directories included. Links are not followed."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
        path.rmdir()


def empty(directory: Path) -> Path:
    """Make `directory` an empty directory, and return it."""
    remove(directory)
    directory.mkdir(parents=True)
    return directory
