"""Probe a commit with and without a patch."""

import re
from dataclasses import replace
from pathlib import Path

from bisector.errors import InputError
from bisector.history import Clone, History
from bisector.history.variants import ConflictError, with_patch
from bisector.model import Progress
from bisector.recipe import Recipe
from bisector.result import Outcome
from bisector.session import Options
from bisector.session.single import outcome_of, tester_for
from bisector.text import short
from bisector.workspace.workspace import open_workspace


def test_patch(
    recipe: Recipe, revision: str, patch: Path, options: Options, progress: Progress
) -> tuple[Outcome, Outcome]:
    """Return the outcome without the patch, and the outcome with it."""
    with open_workspace(recipe, options, progress) as space:
        commit, patched = without_and_with(space.history, revision, patch)
        tester = tester_for(space, commit)
        plain = outcome_of(tester, commit)
        return plain, replace(outcome_of(tester, patched), commit=plain.commit)


def without_and_with(history: History, revision: str, patch: Path) -> tuple[str, str]:
    """Give the revision's commit, and a new commit that adds the patch to it."""
    try:
        content = patch.read_bytes()
    except OSError as error:
        raise InputError(f"--patch: {patch}: {error.strerror}") from None
    if not isinstance(history, Clone):
        raise InputError("--patch: a release has no source to patch")
    commit = history.resolve(revision, "REV")
    return commit, _applied(history, commit, content.removeprefix(b"\xef\xbb\xbf"), patch)


def _applied(history: Clone, commit: str, content: bytes, patch: Path) -> str:
    """Commit the patch, allowing for what mail or Windows did to its white space and last line."""
    content = content if content.endswith(b"\n") else content + b"\n"
    if content.count(b"\r\n") == content.count(b"\n"):
        content = content.replace(b"\r\n", b"\n")
    options = ["--3way", "--ignore-whitespace"]
    if re.search(rb"(?m)^diff --git (.+) \1$", content):  # It was made with diff.noprefix.
        options.append("-p0")
    try:
        return with_patch(history, commit, content, patch.name, *options)
    except ConflictError as error:
        raise InputError(
            f"{patch}: it does not apply to {short(commit)} ({error}); give the output of "
            "`git diff` or `git format-patch` for that commit, as UTF-8"
        ) from None
