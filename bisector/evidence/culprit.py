"""Take the culprit apart: revert it, and find the fewest of its hunks that make the change."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, TypeVar

from bisector.errors import InputError
from bisector.evidence.case import Case
from bisector.evidence.pair import CannotError
from bisector.evidence.sides import Builds
from bisector.history import Clone
from bisector.history.variants import ConflictError, Hunk, hunks_of, reverted, with_hunks
from bisector.session.span import tip_of
from bisector.text import counted, plain, short

T = TypeVar("T")


def _parts(case: Case) -> tuple[Builds, Clone, str]:
    if case.space is None or not isinstance(history := case.space.history, Clone):
        raise CannotError("there is no source history")
    if (culprit := case.result.culprit) is None:
        raise CannotError(f"the bisection ended {case.result.status}, with no culprit")
    pair = case.pair
    assert isinstance(pair, Builds)
    return pair, history, culprit


def reverts(case: Case) -> list[dict[str, Any]]:
    """For a fix, the revert is to bring the fault back."""
    pair, history, culprit = _parts(case)
    result, fix = case.result, case.result.find == "fix"
    ends = {"good end" if fix else "bad end": result.good if fix else result.bad}
    with suppress(InputError):  # the recipe's branch is not in this clone
        if not result.project:
            ends["tip"] = tip_of(pair.bench.recipe, history)
    found: list[dict[str, Any]] = []
    for name, commit in ends.items():
        same = [entry for entry in found if entry["commit"] == commit]
        entry = same[0] if same else _revert(pair, history, culprit, commit, fix=fix)
        found.append({**entry, "on": name, "commit": commit})
    return found


def _revert(pair: Builds, history: Clone, culprit: str, on: str, *, fix: bool) -> dict[str, str]:
    if not history.contains(on, culprit):
        return {"outcome": "absent", "detail": "it does not contain the commit"}
    try:
        variant = reverted(history, on, culprit)
    except ConflictError as error:
        return {"outcome": "conflict", "detail": f"the revert has a conflict ({error})"}
    try:
        before, run = pair.verdict(on)
        if before is None or before == fix:
            return {"outcome": "moot", "detail": f"without the revert it ends in {run.symptom}"}
        after, run = pair.verdict(variant)
    except (CannotError, InputError) as error:
        return {"outcome": "not-run", "detail": str(error)}
    if after is None:
        return {"outcome": "cannot-tell", "detail": f"with the revert it ends in {run.symptom}"}
    if after == before:
        return {"outcome": "no-effect", "detail": "the revert changes nothing"}
    if fix:
        return {"outcome": "breaks", "detail": "the revert brings the fault back"}
    return {"outcome": "cures", "detail": "the revert cures it"}


def guilty_hunks(case: Case) -> dict[str, Any]:
    """Subsets are built incrementally, and the answer is confirmed with a clean build."""
    pair, history, culprit = _parts(case)
    hunks, fix, builder = (
        hunks_of(history, culprit),
        case.result.find == "fix",
        pair.bench.space.builder,
    )
    if not hunks:
        raise CannotError("the commit changes no file")
    made, best, note = builder.made, hunks, None

    def makes_the_change(subset: Sequence[Hunk]) -> bool:
        nonlocal best
        try:
            shows = pair.verdict(with_hunks(history, culprit, subset))[0]
        except ConflictError:
            return False
        best = list(subset) if shows is (not fix) else best
        return shows is (not fix)

    try:
        for pair.clean in (False, True):
            best = hunks
            smallest(hunks, makes_the_change)
            pair.clean = True
            if best == hunks or makes_the_change(best):
                break
    except CannotError as error:
        note = f"{error}, so fewer of them may be enough"
        if best == hunks:
            raise
    finally:
        pair.clean = True
    listed = [
        {
            "file": plain(hunk.file),
            "lines": hunk.lines,
            "text": plain(hunk.body.decode(errors="replace"))[:4000],
        }
        for hunk in best
    ]
    summary = f"{len(best)} of the {counted(len(hunks), 'hunk')} of {short(culprit)}"
    return {"guilty": listed, "summary": summary, "builds": builder.made - made, "note": note}


def smallest(items: Sequence[T], holds: Callable[[Sequence[T]], bool]) -> list[T]:
    """Delta debugging: a subset that `holds`, and from which no single item can be left out."""
    kept, parts = list(range(len(items))), 2
    tried: set[tuple[int, ...]] = set()
    while len(kept) > 1:
        cuts = [len(kept) * n // parts for n in range(parts + 1)]
        chunks = [kept[start:end] for start, end in pairwise(cuts)]
        rests = [[n for n in kept if n not in chunk] for chunk in chunks]
        for number, subset in enumerate([*chunks, *rests]):
            if tuple(subset) not in tried and holds([items[n] for n in subset]):
                kept, parts = subset, 2 if number < parts else max(parts - 1, 2)
                break
            tried.add(tuple(subset))
        else:
            if parts >= len(kept):
                break
            parts = min(2 * parts, len(kept))
    return [items[n] for n in kept]
