"""Give each branch a history of its own in a work directory. They all share its builds."""

import re
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector.errors import SetupError
from bisector.history import Clone
from bisector.hunting.database import HuntDatabase
from bisector.layout import InWork
from bisector.storage import read_record, write_record
from bisector.text import fingerprint
from bisector.workspace.workspace import Workspace

FORMAT = 1
_INDEX = f"{InWork.HUNTS}/first.json"
_NO_BRANCH = "HEAD"
"""Tags, hashes, releases and a detached HEAD share one history, under this name."""


@dataclass(frozen=True)
class _First:
    """Says which branch has the first hunt's database."""

    branch: str


def branch_name(space: Workspace) -> str:
    """Name the branch that the recipe follows, however the recipe spells it."""
    history = space.history
    if not isinstance(history, Clone):
        return _NO_BRANCH
    revision = space.recipe.setting("branch")[0] or "HEAD"
    if history.local is None:
        revision = revision.removeprefix("origin/")
    ref = (history.local or history.git).maybe("rev-parse", "--symbolic-full-name", revision) or ""
    match = re.fullmatch(r"refs/(?:heads|remotes)/(.+)", ref)
    return match[1] if match else _NO_BRANCH


def database_of(space: Workspace, tip: str, *, claim: bool) -> Path:
    """Give the path of the branch's database. With `claim`, the first branch is written down."""
    branch = branch_name(space)
    first = read_record(space.work / _INDEX, _First, FORMAT, renewable=True)
    if first is None and _continues_the_first(space, tip):
        first = _First(branch)
        if claim:
            write_record(space.work / _INDEX, first, FORMAT)
    if first and first.branch == branch:
        return space.work / InWork.FIRST_HUNT
    readable = re.sub(r"[^A-Za-z0-9.-]", "_", branch)[:60]
    return space.work / InWork.HUNTS / f"{readable}-{fingerprint(branch)[:8]}.sqlite"


def every_database(work: Path) -> list[Path]:
    return [*work.glob(InWork.FIRST_HUNT), *sorted(work.glob(f"{InWork.HUNTS}/*.sqlite"))]


@contextmanager
def copy_of(path: Path) -> Iterator[HuntDatabase]:
    """Open a copy of a database, so that not even an upgrade changes the original."""
    with TemporaryDirectory() as folder:
        for file in (path, Path(f"{path}-wal")):
            if file.exists():
                shutil.copy(file, folder)
        try:
            database = HuntDatabase(Path(folder, path.name))
        except SetupError as error:
            raise SetupError(str(error).replace(folder, str(path.parent))) from None
        with closing(database):
            yield database


def _continues_the_first(space: Workspace, tip: str) -> bool:
    """Say whether a database that names no branch may be this branch's.

    It is not if this branch lacks the last night's tip, and another branch has it.
    """
    history = space.history
    if not (space.work / InWork.FIRST_HUNT).exists() or not isinstance(history, Clone):
        return True
    with copy_of(space.work / InWork.FIRST_HUNT) as database:
        nights = database.latest_nights(1)
    if not nights or history.contains(tip, nights[0].tip):
        return True
    git = history.local or history.git
    return not git.maybe("for-each-ref", "--contains", nights[0].tip, "refs/heads")
