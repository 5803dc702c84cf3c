"""Make a commit build with patches from the project's own history, at a bounded cost."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from bisector.building.builds import Builds
from bisector.building.repairs import Repair, repaired_tree
from bisector.building.store import Build
from bisector.history import Clone
from bisector.history.patches import as_patch, hunks_between
from bisector.model import Symptom
from bisector.repairs import candidates
from bisector.repairs.build_error import BuildError, locate_error, quoted_name
from bisector.repairs.memory import remember, remembered
from bisector.text import short
from bisector.workspace.workspace import Workspace

_MOST_FAILED_BUILDS = 4
"""Patches that leave the error as it is may cost this many builds in one search."""
_MOST_FIXES_TRIED = 3
"""For one error. That leaves a build for a revert."""
_MOST_REVERTS_TRIED = 4
"""In place of a fix, to see whether the fix brought the fault."""
_MOST_ERRORS = 4
"""So many errors in a row are repaired at one commit."""


class _Task(NamedTuple):
    """The arguments of one call of `repair`."""

    commit: str
    older_end: str | None
    edges: Sequence[str]


class Repairer:
    """The attempts at repair that one search makes."""

    def __init__(self, space: Workspace, builds: Builds) -> None:
        self._space = space
        self._builds = builds
        self._builds_left = _MOST_FAILED_BUILDS
        self._useless: set[tuple[str, bytes]] = set()
        """Each is an error's text, and a patch that did not cure it."""

    def repair(
        self, commit: str, *, older_end: str | None = None, edges: Sequence[str] = ()
    ) -> bool:
        """Try to make a commit whose build failed build. If that works, the repairs are stored.

        With `older_end`, a commit since then may be reverted. `edges` are the commits at which
        the build was seen to start and to stop failing.
        """
        builds, clone = self._builds, self._builds.history
        build = builds.find(commit, clean=False)
        if not (builds.may_repair and isinstance(clone, Clone) and build and build.failure):
            return False
        clone.follow_branches()
        applied = builds.build_repairs(commit)
        # Repairs that were only guessed may be the very cause of the failure.
        if applied and self.builds_unrepaired(commit):
            return True
        repairs = self._cure(clone, _Task(commit, older_end, edges), applied, build)
        if repairs:
            builds.keep_repairs(commit, repairs)
            remember(repairs)
        return bool(repairs)

    def builds_unrepaired(self, commit: str) -> bool:
        """Try the commit with no repair. If that works, it gets none from now on."""
        if self._build(commit, ()).failure:
            return False
        self._builds.keep_repairs(commit, ())
        return True

    def reverts_instead_of(self, fix: Repair, commit: str) -> Iterator[Repair]:
        """Yield reverts of the commits that may have made this fix necessary.

        Where later changes of the error's file are in the way, they are reverted too.
        """
        clone = self._builds.history
        assert isinstance(clone, Clone)
        error = BuildError(fix.error, fix.file, line=fix.line, name=quoted_name(fix.error))
        for revert in islice(candidates.reverts(clone, commit, None, error), _MOST_REVERTS_TRIED):
            if repaired_tree(clone, commit, [revert]) is None:
                hunks = hunks_between(clone, commit, clone.parents(revert.commit)[0])
                revert = replace(revert, patch=as_patch(h for h in hunks if h.is_in(fix.file)))
            if revert.patch:
                yield revert

    def _cure(
        self, clone: Clone, task: _Task, applied: Sequence[Repair], failed: Build
    ) -> Sequence[Repair]:
        """Add patches to those `applied` until the commit builds. Gives none if that fails.

        A patch after which the error is another one is kept for as long as that can be cured too.
        """
        tree = repaired_tree(clone, task.commit, applied)
        if tree is None or len(applied) >= _MOST_ERRORS:
            return ()
        error = locate_error(clone, tree, failed.error)
        for repair in self._candidates(clone, task, tree, error):
            if not self._builds_left or self._space.clock.out_of_time:
                break
            how = "without" if repair.reverts else "with"
            self._space.note(f"trying {short(task.commit)} {how} part of {short(repair.commit)}")
            repairs = (*applied, repair)
            after = self._build(task.commit, repairs)
            if after.failure is None:
                return repairs
            is_same = failed.failure and failed.failure.message == after.failure.message
            has_moved = locate_error(clone, tree, after.error).file != error.file
            is_progress = (has_moved or not is_same) and not _is_unrelated(after.failure)
            if is_progress and (cured := self._cure(clone, task, repairs, after)):
                return cured
            self._useless.add((repair.error, repair.patch))
            self._builds_left = max(self._builds_left - 1, 0)
        return ()

    def _candidates(
        self, clone: Clone, task: _Task, tree: str, error: BuildError
    ) -> Iterator[Repair]:
        commit, older_end, edges = task

        def usable(repairs: Iterable[Repair]) -> Iterator[Repair]:
            for repair in repairs:
                is_new = (error.text, repair.patch) not in self._useless
                patched = repaired_tree(clone, tree, [repair]) if is_new else None
                if patched and not (older_end and _is_a_neighbour(clone, patched, repair)):
                    yield repair

        yield from usable(remembered(clone, commit, error))
        for edge in reversed(edges):
            reverts = clone.contains(commit, edge)
            yield from usable(candidates.parts_of(clone, [edge], error, reverts=reverts))
        fixes = usable(candidates.later_fixes(clone, commit, error))
        yield from islice(fixes, _MOST_FIXES_TRIED)
        if older_end:
            yield from usable(candidates.reverts(clone, commit, older_end, error))

    def _build(self, commit: str, repairs: Sequence[Repair]) -> Build:
        return self._space.built(self._builds.with_repairs(commit, repairs), commit, clean=False)


def _is_a_neighbour(clone: Clone, patched: str, repair: Repair) -> bool:
    """Say whether the patch merely turns the commit into another one, which tells nothing new."""
    other = clone.parents(repair.commit)[0] if repair.reverts else repair.commit
    return clone.tree(patched) == clone.tree(other)


def _is_unrelated(failure: Symptom) -> bool:
    """Say whether the build stopped before it could show whether the error is gone."""
    return failure.message in ("killed", "timeout") or failure.message.startswith("the patch ")
