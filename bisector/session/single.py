"""Probe or mark one commit, with no search. A test may compare it with a patched copy."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bisector.building.builds import Builds
from bisector.building.repairs import Carried, repaired_tree
from bisector.errors import InputError
from bisector.history import Clone, History
from bisector.history.variants import ConflictError, with_patch
from bisector.model import Kind, Observation, Progress, Verdict
from bisector.recipe import Recipe
from bisector.repairs.repairer import Repairer
from bisector.result import Outcome
from bisector.testing.conditions import Conditions
from bisector.testing.empty_passes import DRIVER_UNUSED, has_a_driver, passed_without_the_driver
from bisector.testing.marks import Marks
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve
from bisector.testing.set_up_faults import require_gpu
from bisector.text import short
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace, open_workspace


def test(
    recipe: Recipe,
    revision: str,
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    carry: Sequence[str] = (),
) -> Outcome:
    """Probe a clean build of one commit afresh, `options.repeat` times.

    The build gets the change of each later commit in `carry`, and loses that of each earlier one.
    """
    with built_for_test(recipe, revision, None, carry, options, progress) as (tester, commit, _):
        return outcome_of(tester, commit, fresh_runs(tester, commit))


@contextmanager
def built_for_test(
    recipe: Recipe,
    revision: str,
    patch: Path | None,
    carry: Sequence[str],
    options: Options | None,
    progress: Progress | None,
) -> Iterator[tuple[Observer, str, str]]:
    """Give a tester, the revision's commit, and that commit with the patch if there is one.

    The good end is built only if the probe compares with it.
    """
    require_gpu(recipe, options)
    with open_workspace(recipe, options, progress) as space:
        commit = space.history.resolve(revision, "REV")
        patched = _with_patch(space.history, commit, patch) if patch else commit
        good = resolve(recipe, space.history, "good") if recipe.probe.expect.good else None
        builds = space.builds.for_range(good or commit, commit)
        builds.targets.require_buildable(commit)
        builds = replace(
            builds, carried=tuple(_carried(space.history, commit, each) for each in carry)
        )
        repairer = Repairer(space, builds)
        if good:
            space.retry_failed_good_end(builds, good, {good, commit})
            if space.built(builds, good, clean=True).failure:
                repairer.repair(good)
        alike = _repaired_alike(builds, commit, patched)
        failures = [_fails_afresh(space, alike, side) for side in dict.fromkeys([commit, patched])]
        # A patch that breaks the build, or mends it, must show as that.
        if all(failures) and repairer.repair(commit):
            alike = _repaired_alike(builds, commit, patched)
        conditions = Conditions(ProbeRunner(space, recipe), alike)
        if good:
            conditions = conditions.compared_with(good)
        yield Observer(space, conditions, good=good), commit, patched


def _carried(history: History, commit: str, revision: str) -> Carried:
    if not isinstance(history, Clone):
        raise InputError("--carry: a release has no source to change")
    other = history.resolve(revision, "--carry")
    if not history.parents(other):
        raise InputError(f"--carry: {revision} is the first commit, so it has no change to carry")
    return Carried(other, reverts=history.contains(commit, other))


def _fails_afresh(space: Workspace, builds: Builds, commit: str) -> bool:
    """Say whether a clean build fails. One that has failed before is tried again."""
    stored = builds.find(commit, clean=True)
    if stored and stored.failure:
        space.builder.forget(stored)
    return space.built(builds, commit, clean=True).failure is not None


def _repaired_alike(builds: Builds, commit: str, patched: str) -> Builds:
    """Give the patched copy the commit's repairs and no others, or none if they no longer apply."""
    if patched == commit:
        return builds
    assert isinstance(builds.history, Clone)
    repairs = builds.build_repairs(commit)
    applies = repaired_tree(builds.history, patched, repairs) is not None
    return builds.with_repairs(patched, repairs if applies else ())


def _with_patch(history: History, commit: str, patch: Path) -> str:
    """Commit the patch, allowing for what mail or Windows did to its white space and last line."""
    if not isinstance(history, Clone):
        raise InputError("--patch: a release has no source to patch")
    try:
        content = patch.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise InputError(f"--patch: {patch}: {error.strerror}") from None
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


def fresh_runs(tester: Observer, commit: str) -> list[Observation]:
    """Run the probe as often as was asked."""
    runs = [tester.observe(commit, clean=True)]
    if runs[0].symptom.kind is not Kind.BUILD_FAILED:
        runs += [tester.observe(commit, clean=True) for _ in range(tester.space.options.repeat - 1)]
    return runs


def outcome_of(tester: Observer, commit: str, runs: Sequence[Observation]) -> Outcome:
    """Put the runs together with what a reader must know to believe them."""
    space, conditions = tester.space, tester.conditions
    notes = [conditions.shortfall] if conditions.shortfall else []
    recipe = conditions.recipe
    if has_a_driver(recipe) and passed_without_the_driver(recipe.probe, runs[0]):
        notes.append(DRIVER_UNUSED)
    notes += [
        f"It was built with {space.builder.repairs.path(repair)}, from {short(repair.commit)}, "
        f"against this error: {repair.error}. --no-repair leaves that out."
        for repair in conditions.builds.build_repairs(commit)
    ]
    applied = {repair.commit for repair in conditions.builds.repairs_of(commit)}
    notes += [
        f"It was built {'without' if each.reverts else 'with'} the change of {short(each.commit)}."
        if each.commit in applied
        else f"No part of the change of {short(each.commit)} applies, so --carry had no effect."
        for each in conditions.builds.carried
    ]
    return Outcome(tuple(runs), space.history.describe([commit])[commit], tuple(notes))


def mark(
    recipe: Recipe, revision: str, verdict: Verdict | None, options: Options, progress: Progress
) -> str:
    """Record a person's verdict for this recipe's probe, or with None take it back."""
    with open_workspace(recipe, options, progress) as space:
        commit = space.history.resolve(revision, "REV")
        Marks(space, recipe).record(commit, verdict)
        return commit
