"""Find the later commits that look as if they take a commit's change back."""

import re

from bisector.history.patches import PatchHunk, hunks_in
from bisector.history.repository import Repository

_SHORTEST_HASH = 7
_MOST_MENTIONS = 3
"""Each commit that is returned costs a build."""
_MOST_FILES = 20
"""A commit that touches more files is not compared line by line with the later ones."""
_TELLING = re.compile(r"\w")
"""A line without a letter or a digit, such as a brace, is no part of what a commit means."""


def commits_that_may_undo(history: Repository, commit: str, tip: str) -> list[str]:
    """List commits after `commit`, up to but not including `tip`, the latest first.

    They are those whose message names it, or else the first that leaves none of its lines.
    """
    subject = history.describe([commit])[commit].subject
    between = ("--ancestry-path", "--topo-order", f"{commit}..{tip}")
    mentions = (f"--grep={commit[:_SHORTEST_HASH]}", f'--grep=Revert "{subject}"')
    found = history.git("rev-list", "--fixed-strings", *mentions, *between).split()
    if mentioning := [later for later in found if later != tip]:
        return mentioning[:_MOST_MENTIONS]
    later = _first_without_its_lines(history, commit, between)
    return [later] if later and later != tip else []


def _first_without_its_lines(
    history: Repository, commit: str, between: tuple[str, ...]
) -> str | None:
    """Follow the later changes to the commit's files, until all of one file's change is gone."""
    files = history.changed_files([commit]).get(commit, [])
    if not files or len(files) > _MOST_FILES or history.is_partial:
        return None
    paths = ("--", *(f":(literal){name}" for name in files))
    log = ("log", "--patch", "-U0", "--no-renames", "--no-ext-diff", "--no-textconv", "--reverse")
    (change,) = _changes(history.git(*log, "--format=%x00%H", "-1", commit, *paths))
    _, added, removed = change
    gone: set[str] = set()
    back: set[str] = set()
    for later, adds, removes in _changes(history.git(*log, "--format=%x00%H", *between, *paths)):
        gone = (gone | removes) - adds
        back = (back | adds) - removes
        # A file that every commit rewrites, such as a version, loses the lines and gets none back.
        restored = bool(removed) and bool(removed & back) and bool(added & gone or not added)
        if restored or (added and not removed and added <= gone):
            return later
    return None


def _changes(log: str) -> list[tuple[str, set[str], set[str]]]:
    """Read `git log --patch` as each commit's hash, its added lines and its removed lines."""
    changes = []
    for entry in log.split("\0")[1:]:
        commit, _, patch = entry.partition("\n")
        hunks = hunks_in(patch.encode())
        added, removed = _lines(hunks, "+"), _lines(hunks, "-")
        changes.append((commit, added - removed, removed - added))
    return changes


def _lines(hunks: list[PatchHunk], sign: str) -> set[str]:
    """Each line starts with its file's name."""
    return {f"{h.file} {line}" for h in hunks for line in h.lines(sign) if _TELLING.search(line)}
