"""The work directory: whose it is, who is using it, and what the last run left behind."""

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from re import sub

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from bisector.errors import InputError, SetupError
from bisector.layout import NAMES_IN_WORK, InWork
from bisector.model import Event, Progress
from bisector.process import reap_strays
from bisector.recipe import Recipe
from bisector.storage import write_whole
from bisector.text import duration, fingerprint
from bisector.workspace.options import Options

FORMAT = 1
_MARKER = "bisect-driver.format"
_MADE = "bisect-driver.made"
"""Lists the names that the harness has made in the directory."""
_LOCK = "bisect-driver.lock"
_LOCATION = "bisect-driver.location"


def default_work_dir(recipe: Recipe) -> Path:
    """Name it by the recipe and the repository, so that other ranges and probes share builds."""
    name = sub(r"[^A-Za-z0-9_-]", "_", recipe.name)[:40]
    source = "releases" if recipe.spec.source.releases else fingerprint(recipe.origin)[:8]
    return user_cache_path("bisect-driver") / f"{name}-{source}"


def work_dir_of(recipe: Recipe, options: Options) -> Path:
    return (options.work_dir or default_work_dir(recipe)).expanduser()


def moved_from(work: Path) -> str | None:
    """Give the path at which the directory was last used, if that is another. Say it only once."""
    file = work / _LOCATION
    before = os.fsdecode(file.read_bytes()) if file.exists() else None
    if before != str(work):
        file.write_bytes(os.fsencode(work))
    return before if before != str(work) else None


@contextmanager
def claimed(
    path: Path, wait: float | None = None, progress: Progress | None = None
) -> Iterator[Path]:
    """Lock the directory, and kill whatever an earlier run left running in it.

    If it is busy, wait for up to `wait` seconds.
    """
    path = path.expanduser().resolve()
    marker = path / _MARKER
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not marker.exists():  # Not even the lock is left in a folder that is refused.
            _require_all_to_be_ours(path)
        lock = FileLock(path / _LOCK, timeout=0)
        try:
            lock.acquire()
        except Timeout:
            if wait and progress:
                progress(Event("note", f"{path} is busy; waiting for up to {duration(wait)}"))
            lock.acquire(timeout=wait or 0)
    except Timeout:
        cure = "give --wait a longer time" if wait else "wait for it with --wait TIME"
        raise SetupError(
            f"another bisect-driver is already running in {path}; {cure}, or use another --work-dir"
        ) from None
    except OSError as error:
        raise SetupError(f"cannot use {path}: {error.strerror}; give another --work-dir") from None
    try:
        found = marker.read_text(errors="replace").strip() if marker.exists() else ""
        if found not in ("", str(FORMAT)):
            raise SetupError(
                f"{path} was written by a newer release; upgrade, or use another --work-dir"
            )
        _require_all_to_be_ours(path)
        # Until this run has ended, it may make any of them.
        write_whole(path / _MADE, "".join(f"{name}\n" for name in NAMES_IN_WORK))
        if not found:
            marker.write_text(f"{FORMAT}\n")
        reap_strays(str(path))
        try:
            yield path
        finally:
            with suppress(OSError):  # The disk may be full, and the longer list will do.
                write_whole(path / _MADE, "".join(f"{name}\n" for name in _present(path)))
    finally:
        lock.release()


def is_busy(work: Path) -> bool:
    try:
        with FileLock(work / _LOCK, timeout=0):
            return False
    except Timeout:
        return True


def _present(work: Path) -> list[str]:
    return [name for name in NAMES_IN_WORK if os.path.lexists(work / name)]


def _require_all_to_be_ours(work: Path) -> None:
    """Refuse a directory in which the user has something under one of the harness's names."""
    made: Container[str] = ()
    if (work / _MADE).exists():
        made = (work / _MADE).read_text(errors="replace").split()
    elif (work / _MARKER).exists():  # An older release kept no list, and did not check these two.
        indexes = {InWork.CAPTURED: "capture.json", InWork.REPAIRS: "repairs.json"}
        made = [name for name in NAMES_IN_WORK if _is_known_by(work / name, indexes.get(name))]
    for name in _present(work):
        if name not in made:
            raise InputError(
                f"{work / name} was not made by bisect-driver, and would be overwritten; move "
                "it, or give --work-dir a new or an empty directory"
            )


def _is_known_by(folder: Path, index: str | None) -> bool:
    return index is None or (folder / index).exists() or not any(folder.glob("*"))
