"""Remember in the user's cache which fix cured which error, for other work directories.

A remembered fix is only the first candidate. It counts once the commit has built with it.
"""

from collections.abc import Iterable
from contextlib import suppress

from platformdirs import user_cache_path

from bisector.building.repairs import Repair, RepairBook
from bisector.history import Clone
from bisector.repairs.build_error import BuildError
from bisector.text import normalised


def remember(repairs: Iterable[Repair]) -> None:
    with suppress(OSError):  # The cache may be read-only.
        book = _book()
        for repair in repairs:
            if not repair.reverts:  # A revert depends on the range that is searched.
                book.add(_key(repair.file, repair.error), [repair])


def remembered(clone: Clone, commit: str, error: BuildError) -> list[Repair]:
    """List the fixes of this error that are part of this history, and that the commit lacks."""
    return [
        repair
        for repair in _book().known_for(_key(error.file, error.text)) or ()
        if clone.git.maybe("cat-file", "-e", repair.commit) is not None
        and not clone.contains(commit, repair.commit)
    ]


def _key(file: str, error: str) -> str:
    return f"{file}: {normalised(error)}"


def _book() -> RepairBook:
    return RepairBook(user_cache_path("bisect-driver"))
