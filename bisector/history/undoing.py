"""Find the later commits that look as if they take a commit's change back."""

import re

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
    found = [later for later in found if later != tip][:_MOST_MENTIONS]
    if not found and (later := _first_without_its_lines(history, commit, between)):
        found = [later]
    return [later for later in found if later != tip]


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
    """Read `git log --patch` as each commit's hash, its added lines and its removed lines.

    Each line starts with its file's name.
    """
    changes = []
    for entry in log.split("\0")[1:]:
        commit, *lines = entry.splitlines()
        added: set[str] = set()
        removed: set[str] = set()
        file, in_hunk = "", False
        for line in lines:
            if line.startswith("diff --git "):
                file, in_hunk = line, False
            elif line.startswith("@@"):
                in_hunk = True
            elif in_hunk and line[:1] in "+-" and _TELLING.search(line):
                (added if line[0] == "+" else removed).add(f"{file} {line[1:].strip()}")
        changes.append((commit, added - removed, removed - added))
    return changes
