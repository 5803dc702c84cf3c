"""Probe a commit with and without a patch."""

import re
from dataclasses import replace
from pathlib import Path

from bisector.errors import InputError
from bisector.history import Clone
from bisector.history.variants import ConflictError, with_patch
from bisector.model import Progress
from bisector.recipe import Recipe
from bisector.result import Outcome
from bisector.session import Options
from bisector.session.single import bench_for_tests, outcome_of
from bisector.session.workspace import open_workspace
from bisector.text import short


def test_patch(
    recipe: Recipe, revision: str, patch: Path, options: Options, progress: Progress
) -> tuple[Outcome, Outcome]:
    """Without it, and with it."""
    try:
        content = patch.read_bytes()
    except OSError as error:
        raise InputError(f"--patch: {patch}: {error.strerror}") from None
    with open_workspace(recipe, options, progress) as space:
        if not isinstance(history := space.history, Clone):
            raise InputError("--patch: a release has no source to patch")
        commit = history.resolve(revision, "REV")
        patched = _applied(history, commit, content.removeprefix(b"\xef\xbb\xbf"), patch)
        bench = bench_for_tests(space)
        plain = outcome_of(bench, commit)
        return plain, replace(outcome_of(bench, patched), commit=plain.commit)


def _applied(history: Clone, commit: str, content: bytes, patch: Path) -> str:
    """A patch that went through mail or Windows differs in its white space and its last line."""
    content = content if content.endswith(b"\n") else content + b"\n"
    if content.count(b"\r\n") == content.count(b"\n"):
        content = content.replace(b"\r\n", b"\n")
    options = ["--3way", "--ignore-whitespace"]
    options += ["-p0"] * bool(re.search(rb"(?m)^diff --git (.+) \1$", content))  # diff.noprefix
    try:
        return with_patch(history, commit, content, patch.name, *options)
    except ConflictError as error:
        raise InputError(
            f"{patch}: it does not apply to {short(commit)} ({error}); give the output of "
            "`git diff` or `git format-patch` for that commit, as UTF-8"
        ) from None
