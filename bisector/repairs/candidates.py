"""From a build's first error to the patches that may cure it. Nothing is built here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from bisector.building.repairs import Repair
from bisector.history import Clone
from bisector.history.patches import PatchHunk, as_patch, hunks_between
from bisector.repairs.build_error import BuildError

_MOST_SEARCHED = 2000
"""So many of the nearest commits are searched for the error's name."""
_MOST_READ = 25
"""So many of the nearest commits that touch the file, and that have the name, are read."""
_NEAR_LINES = 15


class _Relevance(IntEnum):
    NONE = 0
    SAME_FILE = 1
    NEAR_THE_LINE = 2
    HAS_THE_NAME = 3
    CHANGES_THE_LINE = 4


@dataclass(frozen=True)
class _Change:
    commit: str
    hunks: list[tuple[_Relevance, PatchHunk]]

    @property
    def relevance(self) -> _Relevance:
        return max((relevance for relevance, _ in self.hunks), default=_Relevance.NONE)


def later_fixes(clone: Clone, commit: str, error: BuildError) -> Iterator[Repair]:
    """Yield parts of commits that `commit` lacks, on any branch or tag, the likeliest first."""
    refs = ("--branches", "--tags", "--remotes", "HEAD")
    listing = clone.git(
        "rev-list", "--no-merges", "--timestamp", "--ignore-missing", *refs, f"^{commit}"
    )
    rows = [row.split() for row in reversed(listing.splitlines())]
    then = clone.time(commit)
    nearest = [other for time, other in sorted(rows, key=lambda row: abs(int(row[0]) - then))]
    yield from parts_of(clone, _related(clone, nearest, error), error, reverts=False)


def reverts(
    clone: Clone, commit: str, older_end: str | None, error: BuildError
) -> Iterator[Repair]:
    """Yield reverts of parts of the commits since `older_end` that may have broken the build."""
    limit = f"^{older_end}" if older_end else f"--max-count={_MOST_SEARCHED}"
    nearest = clone.git("rev-list", "--no-merges", limit, commit).split()
    yield from parts_of(clone, _related(clone, nearest, error), error, reverts=True)


def _related(clone: Clone, nearest: Sequence[str], error: BuildError) -> list[str]:
    """Keep the nearest commits that touch the error's file or have its name in their change."""
    searches = []
    if error.file:
        searches.append((nearest, ["--", f":(literal){error.file}"]))
    if error.name and not clone.is_partial:
        searches.append((nearest[:_MOST_SEARCHED], [f"-G{error.name}"]))
    found: set[str] = set()
    for commits, condition in searches:
        text = clone.git("diff-tree", "--stdin", "-r", "--no-patch", *condition, lines=commits)
        found.update(text.split()[:_MOST_READ])
    return [commit for commit in nearest if commit in found]


def parts_of(
    clone: Clone, commits: Sequence[str], error: BuildError, *, reverts: bool
) -> Iterator[Repair]:
    """For each commit, yield its most relevant hunks, then all relevant ones, then the whole."""
    changes = []
    for commit in commits:
        if parents := clone.parents(commit):
            old, new = (commit, parents[0]) if reverts else (parents[0], commit)
            hunks = [(_relevance(hunk, error), hunk) for hunk in hunks_between(clone, old, new)]
            changes.append(_Change(commit, hunks))
    for change in sorted(changes, key=lambda change: -change.relevance):
        levels = (change.relevance, min(change.relevance, _Relevance.SAME_FILE), _Relevance.NONE)
        patches = (
            as_patch(hunk for relevance, hunk in change.hunks if relevance >= least)
            for least in levels
        )
        for patch in filter(None, dict.fromkeys(patches)):
            yield Repair(change.commit, reverts, patch, error.text, error.file, error.line)


def _relevance(hunk: PatchHunk, error: BuildError) -> _Relevance:
    in_file = bool(error.file) and hunk.is_in(error.file)
    if in_file and error.line and error.line in hunk.lines("-"):
        return _Relevance.CHANGES_THE_LINE
    if error.name and any(re.search(rf"\b{error.name}\b", line) for line in hunk.lines("+-")):
        return _Relevance.HAS_THE_NAME
    if in_file and abs(hunk.first_line - error.number) <= _NEAR_LINES:
        return _Relevance.NEAR_THE_LINE
    return _Relevance.SAME_FILE if in_file else _Relevance.NONE
