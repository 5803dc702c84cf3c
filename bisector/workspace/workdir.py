"""The work directory: whose it is, who is using it, and what the last run left behind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from re import sub

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from bisector.errors import InputError, SetupError
from bisector.model import Event, Progress
from bisector.process import reap_strays
from bisector.recipe import Recipe
from bisector.storage import WORK_FILES
from bisector.text import duration, fingerprint

FORMAT = 1
_MARKER = "bisect-driver.format"
_LOCATION = "bisect-driver.location"


def default_work_dir(recipe: Recipe) -> Path:
    """Name it by the recipe and the repository, so that other ranges and probes share builds."""
    name = sub(r"[^A-Za-z0-9_-]", "_", recipe.name)[:40]
    source = "releases" if recipe.spec.source.releases else fingerprint(recipe.origin)[:8]
    return user_cache_path("bisect-driver") / f"{name}-{source}"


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
        # These get emptied, so they must not be somebody's own.
        taken = [name for name in WORK_FILES if (path / name).exists()]
        if taken and not marker.exists():
            raise InputError(
                f"{path} is not a work directory, and its {taken[0]} would be overwritten; give "
                "--work-dir a new or an empty directory"
            )
        lock = FileLock(path / "bisect-driver.lock", timeout=0)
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
        if not found:
            marker.write_text(f"{FORMAT}\n")
        reap_strays(str(path))
        yield path
    finally:
        lock.release()
