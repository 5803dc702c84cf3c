"""What the store and the journal need of the disk: a versioned database, and room to write."""

import json
import os
import re
import shutil
import sqlite3
import stat
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bisector.errors import SetupError

WORK_FILES = (
    "source", "build", "prefix", "cache", "logs", "store", "run", "references", "baselines",
    "repo.git", "repo.partial", "journal.sqlite", "bisect.log", "build.state", "stack", "slots",
    "hunt.sqlite", "ending.json", "explanation.json", "evidence", "reduced", "dashboard.html",
)  # fmt: skip
"""What the harness keeps in a work directory, and may overwrite there."""

# Kernel graphics drivers use the same error for a full GPU, and that is a symptom.
_FULL = re.compile(r"^(?!.*(?:drm|ioctl)).*(No space left on device|Disk quota exceeded)", re.M)
_NEARLY_FULL = 32 << 20


def open_database(
    path: Path, formats: Sequence[str], *, renewable: bool = False
) -> sqlite3.Connection:
    """Every statement is on the disk when it returns. A newer format is refused, unchanged.

    `formats` has, for each version, the statements that make it out of the one before. A damaged
    database that is `renewable` is moved to NAME.damaged, and begun again.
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
            raise SetupError(f"{path} is damaged ({error}); move it away and run again") from None
        raise
    return database


def require_room(places: Iterable[Path], output: str) -> None:
    """Call after a failure: on a full disk it says nothing about the commit.

    Some drivers never mention the disk, and some compilers free the space again as they die.
    """
    cure = "Nothing was recorded for this step; free some space and run the same command again"
    for place in places:
        disk = os.statvfs(place)
        free, size = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
        if free < min(_NEARLY_FULL, size / 50) or (disk.f_files and disk.f_favail < 8):
            raise SetupError(f"the disk that holds {place} is full. {cure}")
    if complaint := _FULL.search(output[-(1 << 20) :]):
        raise SetupError(f"a disk is full ({complaint[1]}). {cure}")


def stamps(paths: Iterable[str]) -> list[tuple[str, int, int]]:
    """Sizes and times, which stand in for the contents of large files of the system."""
    found = [(path, os.stat(path)) for path in paths if os.path.exists(path)]
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]


def read_versioned(path: Path, version: int) -> dict[str, Any] | None:
    """A JSON object with a `format`. None if it is missing or damaged; a newer one is refused."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        if record["format"] > version:
            raise _newer(path, record["format"], version)
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None
    return record


def _newer(path: Path, found: int, version: int) -> SetupError:
    return SetupError(
        f"{path} has format {found}, and this release reads up to {version}; upgrade "
        "bisect-driver, or use another --work-dir"
    )


def write_whole(path: Path, content: str | bytes) -> None:
    """A reader, or the run after a kill, finds the old content or the new."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # such as /dev/stdout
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
    """Leave `directory` present and empty."""
    remove(directory)
    directory.mkdir(parents=True)
    return directory
