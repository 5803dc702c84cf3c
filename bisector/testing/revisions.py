"""Resolve the two ends of a bisection, and list the commits between them."""

from bisector.errors import InputError
from bisector.history import History, Releases
from bisector.recipe import Recipe
from bisector.search import Graph
from bisector.span import Span, older_and_newer
from bisector.text import short


def resolve(recipe: Recipe, history: History, key: str) -> str | None:
    """Resolve `good`, `bad` or `branch`, as a flag or the recipe gives it."""
    revision, where = recipe.setting(key)
    return None if revision is None else history.resolve(revision, where)


def tip_of(recipe: Recipe, history: History) -> str:
    return resolve(recipe, history, "branch") or history.resolve("HEAD", recipe.setting("repo")[1])


def resolve_ends(recipe: Recipe, history: History, *, find_fix: bool) -> tuple[str | None, str]:
    """Resolve the older end, if one is given, and the newer one, by default the branch's tip."""
    older, newer = older_and_newer("good", "bad", find_fix=find_fix)
    old = resolve(recipe, history, older)
    new = resolve(recipe, history, newer) or tip_of(recipe, history)
    if old is None and isinstance(history, Releases):
        if len(history.versions) == 1:
            more = recipe.spec.source.more or "add another to `source.releases`"
            raise InputError(f"there is only one release to try, {new}; {more}")
        is_before = not history.contains(history.start, new)
        old = history.start if is_before else history.versions[0]
    if old is None and find_fix:
        raise InputError("--find fix needs a commit that shows the fault; give it with --bad")
    return old, new


def graph_between(history: History, span: Span) -> Graph:
    old, new = span.older, span.newer
    if old == new:
        noun = "release" if isinstance(history, Releases) else "commit"
        raise InputError(f"the good and the bad end are the same {noun}, {short(old)}; change one")
    lines = history.between(old, new)
    if not lines:
        cure = "swap them, or " + ("leave out --find fix" if span.find_fix else "pass --find fix")
        older, newer = older_and_newer("good", "bad", find_fix=span.find_fix)
        before = "older than" if isinstance(history, Releases) else "an ancestor of"
        raise InputError(
            f"the {newer} end {short(new)} is {before} the {older} end {short(old)}; {cure}"
        )
    if any(len(line) == 1 for line in lines):
        if history.shallow:
            raise InputError(
                f"{history.name} is a shallow clone that lacks part of the history between the "
                "ends; run `git fetch --unshallow` there"
            )
        if not history.related(old, new):
            raise InputError(
                f"{short(old)} and {short(new)} share no history; check both revisions"
            )
    return Graph(old, lines)
