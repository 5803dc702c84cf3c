"""The two ends of a bisection, and the commits between them."""

from collections.abc import Iterator

from bisector.errors import InputError
from bisector.history import Clone
from bisector.recipe import Recipe
from bisector.search import Graph

_FIRST_STEP, _WIDENING = 8, 4


def resolve(recipe: Recipe, clone: Clone, key: str) -> str | None:
    revision, where = recipe.setting(key)
    return None if revision is None else clone.resolve(revision, where)


def resolve_ends(recipe: Recipe, clone: Clone, *, find_fix: bool) -> tuple[str | None, str]:
    """The older end, if it was given, and the newer one, which defaults to the branch's tip."""
    older, newer = ("bad", "good") if find_fix else ("good", "bad")
    old = resolve(recipe, clone, older)
    new = resolve(recipe, clone, newer) or resolve(recipe, clone, "branch")
    if old is None and find_fix:
        raise InputError("--find fix needs a commit that shows the fault; give it with --bad")
    return old, new or clone.resolve("HEAD", recipe.setting("repo")[1])


def older_and_older(clone: Clone, new: str) -> Iterator[str]:
    """Guesses at a good end, in widening steps along the first parents, down to the first."""
    line = clone.first_parents(new)
    if len(line) == 1:
        raise InputError(f"{new[:12]} has no parent in {clone.name}, so there is nothing to bisect")
    distance = _FIRST_STEP
    while distance < len(line) - 1:
        yield line[distance]
        distance *= _WIDENING
    yield line[-1]


def graph_between(clone: Clone, old: str, new: str, *, find_fix: bool) -> Graph:
    if old == new:
        raise InputError(f"the good and the bad end are the same commit, {old[:12]}; change one")
    lines = clone.between(old, new)
    if not lines:
        cure = "swap them, or " + ("leave out --find fix" if find_fix else "pass --find fix")
        older, newer = ("good", "bad") if find_fix else ("bad", "good")
        raise InputError(
            f"the {older} end {new[:12]} is an ancestor of the {newer} end {old[:12]}; {cure}"
        )
    if any(len(line) == 1 for line in lines):
        if clone.shallow:
            raise InputError(
                f"{clone.name} is a shallow clone that lacks part of the history between the "
                "ends; run `git fetch --unshallow` there"
            )
        if not clone.related(old, new):
            raise InputError(f"{old[:12]} and {new[:12]} share no history; check both revisions")
    return Graph(old, lines)
