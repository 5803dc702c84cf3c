"""Test the culprit itself: revert it, and find the fewest of its hunks that make the change."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bisector.errors import CannotError, InputError
from bisector.evidence.case import Case
from bisector.evidence.delta_debugging import smallest
from bisector.evidence.parts import GuiltyHunk, HunkSearch, Revert, RevertOutcome
from bisector.evidence.sides import BisectedBuilds
from bisector.history import Clone
from bisector.history.variants import ConflictError, Hunk, hunks_of, reverted, with_hunks
from bisector.testing.revisions import tip_of
from bisector.text import counted, plain, short

_HUNK_CHARACTERS = 4000
"""A hunk can be a whole new file, of which a report needs only the start."""


@dataclass(frozen=True)
class _Culprit:
    """The commit that a bisection found, and the means to build and probe variants of it."""

    commit: str
    is_fix: bool
    """It removed the fault, and did not bring it in."""
    history: Clone
    pair: BisectedBuilds


def _culprit_of(case: Case) -> _Culprit:
    if case.builds is None or not isinstance(case.builds.history, Clone):
        raise CannotError("there is no source history")
    if case.result.culprit is None:
        raise CannotError(f"the bisection ended {case.result.status}, with no culprit")
    pair = case.pair
    assert isinstance(pair, BisectedBuilds)
    return _Culprit(case.result.culprit, case.result.find == "fix", case.builds.history, pair)


def reverts(case: Case) -> list[Revert]:
    """Revert the culprit on the newer end and on the branch's tip, and probe both.

    Reverting a regression should cure the fault. Reverting a fix should bring it back.
    """
    culprit = _culprit_of(case)
    result = case.result
    commits = {"good end": result.good} if culprit.is_fix else {"bad end": result.bad}
    if not result.project:
        with suppress(InputError):  # The recipe's branch may not be in this clone.
            commits["tip"] = tip_of(culprit.pair.conditions.recipe, culprit.history)
    effects: dict[str, tuple[RevertOutcome, str]] = {}
    found = []
    for name, commit in commits.items():
        if commit not in effects:  # The end is often the tip too.
            effects[commit] = _try_revert(culprit, commit)
        outcome, detail = effects[commit]
        found.append(Revert(outcome=outcome, detail=detail, on=name, commit=commit))
    return found


def _try_revert(culprit: _Culprit, commit: str) -> tuple[RevertOutcome, str]:
    """Revert the culprit on `commit`, and give the outcome with its wording for people."""
    if not culprit.history.contains(commit, culprit.commit):
        return "absent", "it does not contain the commit"
    try:
        variant = reverted(culprit.history, commit, culprit.commit)
    except ConflictError as error:
        return "conflict", f"the revert has a conflict ({error})"
    try:
        before = culprit.pair.test(commit)
        should_fail_before = not culprit.is_fix
        if before.has_fault != should_fail_before:
            return "moot", f"without the revert it ends in {before.example.symptom}"
        after = culprit.pair.test(variant)
    except (CannotError, InputError) as error:
        return "not-run", str(error)
    if after.has_fault is None:
        return "cannot-tell", f"with the revert it ends in {after.example.symptom}"
    if after.has_fault == before.has_fault:
        return "no-effect", "the revert changes nothing"
    if culprit.is_fix:
        return "breaks", "the revert brings the fault back"
    return "cures", "the revert cures it"


def guilty_hunks(case: Case) -> HunkSearch:
    """Find the fewest of the culprit's hunks that change the behaviour as the whole commit does."""
    culprit = _culprit_of(case)
    hunks = hunks_of(culprit.history, culprit.commit)
    if not hunks:
        raise CannotError("the commit changes no file")
    builder = culprit.pair.space.builder
    builds_before = builder.made
    reducer = _HunkReducer(culprit, hunks)
    note = None
    try:
        reducer.run()
    except CannotError as error:
        if reducer.best == hunks:
            raise
        note = f"{error}, so fewer of them may be enough"
    return HunkSearch(
        guilty=[_describe_hunk(hunk) for hunk in reducer.best],
        summary=f"{len(reducer.best)} of the {counted(len(hunks), 'hunk')} of "
        f"{short(culprit.commit)}",
        builds=builder.made - builds_before,
        note=note,
    )


class _HunkReducer:
    """A search among the culprit's hunks. `best` holds its answer so far, even if it is cut off."""

    def __init__(self, culprit: _Culprit, hunks: list[Hunk]) -> None:
        self._culprit = culprit
        self._hunks = hunks
        self.best = hunks

    def run(self) -> None:
        """Search with incremental builds, and again with clean ones if a clean build disagrees."""
        for clean in (False, True):
            self._search(clean=clean)
            if self.best == self._hunks or self._makes_the_change(self.best):
                return

    def _search(self, *, clean: bool) -> None:
        pair = self._culprit.pair
        self.best = self._hunks
        pair.clean = clean
        try:
            smallest(self._hunks, self._makes_the_change)
        finally:
            pair.clean = True

    def _makes_the_change(self, subset: Sequence[Hunk]) -> bool:
        culprit = self._culprit
        try:
            variant = with_hunks(culprit.history, culprit.commit, subset)
        except ConflictError:
            return False
        should_fail = not culprit.is_fix
        if culprit.pair.test(variant).has_fault != should_fail:
            return False
        self.best = list(subset)
        return True


def _describe_hunk(hunk: Hunk) -> GuiltyHunk:
    text = plain(hunk.body.decode(errors="replace"))
    return GuiltyHunk(file=plain(hunk.file), lines=hunk.lines, text=text[:_HUNK_CHARACTERS])
