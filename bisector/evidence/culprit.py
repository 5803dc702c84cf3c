"""Test the culprit itself: revert it, and find the fewest of its hunks that make the change."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from bisector.errors import CannotError, InputError
from bisector.evidence.case import Case
from bisector.evidence.delta_debugging import smallest
from bisector.evidence.pair import BuiltSides
from bisector.evidence.parts import GuiltyHunk, HunkSearch, Revert, RevertOutcome
from bisector.history import Clone
from bisector.history.variants import ConflictError, Hunk, hunks_of, reverted, with_hunks
from bisector.testing.revisions import tip_of
from bisector.text import counted, plain, short

_HUNK_CHARACTERS = 4000
"""A hunk can be a whole new file, of which a report needs only the start."""


def _culprit_of(case: Case) -> tuple[str, Clone]:
    """Give the commit that the bisection found, and the history to make variants of it in."""
    if case.builds is None or not isinstance(case.builds.history, Clone):
        raise CannotError("there is no source history")
    if case.result.culprit is None:
        raise CannotError(f"the bisection ended {case.result.status}, with no culprit")
    return case.result.culprit, case.builds.history


def reverts(case: Case) -> list[Revert]:
    """Revert the culprit on the newer end and on the branch's tip, and probe both.

    Reverting a regression should cure the fault. Reverting a fix should bring it back.
    """
    _, history = _culprit_of(case)
    result = case.result
    commits = {"good end": result.good} if result.find == "fix" else {"bad end": result.bad}
    if case.space and not result.project:
        with suppress(InputError):  # The recipe's branch may not be in this clone.
            commits["tip"] = tip_of(case.space.recipe, history)
    effects: dict[str, tuple[RevertOutcome, str]] = {}
    found = []
    for name, commit in commits.items():
        if commit not in effects:  # The end is often the tip too.
            effects[commit] = _try_revert(case, commit)
        outcome, detail = effects[commit]
        found.append(Revert(outcome=outcome, detail=detail, on=name, commit=commit))
    return found


def _try_revert(case: Case, commit: str) -> tuple[RevertOutcome, str]:
    """Revert the culprit on `commit`, and give the outcome with its wording for people."""
    culprit, history = _culprit_of(case)
    pair, is_fix = case.pair, case.result.find == "fix"
    if not history.contains(commit, culprit):
        return "absent", "it does not contain the commit"
    try:
        variant = reverted(history, commit, culprit)
    except ConflictError as error:
        return "conflict", f"the revert has a conflict ({error})"
    try:
        before = pair.test(commit)
        should_fail_before = not is_fix
        if before.has_fault != should_fail_before:
            return "moot", f"without the revert it ends in {before.example.symptom}"
        after = pair.test(variant)
    except (CannotError, InputError) as error:
        return "not-run", str(error)
    if after.has_fault is None:
        return "cannot-tell", f"with the revert it ends in {after.example.symptom}"
    if after.has_fault == before.has_fault:
        return "no-effect", "the revert changes nothing"
    if is_fix:
        return "breaks", "the revert brings the fault back"
    return "cures", "the revert cures it"


def guilty_hunks(case: Case) -> HunkSearch:
    """Find the fewest of the culprit's hunks that change the behaviour as the whole commit does."""
    culprit, history = _culprit_of(case)
    pair, sides = case.pair, case.pair.sides
    assert case.space and isinstance(sides, BuiltSides)
    best = hunks = hunks_of(history, culprit)
    if not hunks:
        raise CannotError("the commit changes no file")

    def makes_the_change(subset: Sequence[Hunk], *, clean: bool) -> bool:
        """Test a subset. `best` holds the answer so far, in case the search is cut off."""
        nonlocal best
        try:
            variant = with_hunks(history, culprit, subset)
        except ConflictError:
            return False
        sides.clean = clean
        should_fail = case.result.find != "fix"
        if pair.test(variant).has_fault != should_fail:
            return False
        best = list(subset)
        return True

    builds_before = case.space.builder.made
    note = None
    try:
        smallest(hunks, partial(makes_the_change, clean=False))
        if best != hunks and not makes_the_change(best, clean=True):
            best = hunks  # The incremental builds misled the search.
            smallest(hunks, partial(makes_the_change, clean=True))
    except CannotError as error:
        if best == hunks:
            raise
        note = f"{error}, so fewer of them may be enough"
    finally:
        sides.clean = True
    return HunkSearch(
        guilty=[_describe_hunk(hunk) for hunk in best],
        summary=f"{len(best)} of the {counted(len(hunks), 'hunk')} of {short(culprit)}",
        builds=case.space.builder.made - builds_before,
        note=note,
    )


def _describe_hunk(hunk: Hunk) -> GuiltyHunk:
    text = plain(hunk.body.decode(errors="replace"))
    return GuiltyHunk(file=plain(hunk.file), lines=hunk.lines, text=text[:_HUNK_CHARACTERS])
