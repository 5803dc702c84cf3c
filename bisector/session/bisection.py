"""One bisection: of the recipe's own project, or of whichever project of its stack is guilty."""

from dataclasses import replace

from bisector.building.stack import Focus, Lineup
from bisector.building.target import OWN
from bisector.model import Progress, Status
from bisector.recipe import Recipe
from bisector.result import Result
from bisector.session.bench import Bench
from bisector.session.ending import keep_ending
from bisector.session.loop import Loop
from bisector.session.options import Options
from bisector.session.span import graph_between, resolve_ends
from bisector.session.workspace import open_workspace
from bisector.text import short

START = "(start)"
"""The lineup in which no project has moved. The others are named for the last that has."""


def bisect(
    recipe: Recipe, options: Options | None = None, progress: Progress | None = None
) -> Result:
    """Find the commit that brought the symptom, or with `find="fix"` the one that cured it.

    Calling it again resumes. Raises BisectError for bad input and for a fault of the set-up.
    """
    with open_workspace(recipe, options, progress) as space:
        find_fix, stack = space.options.find == "fix", space.builder.stack
        old, new = resolve_ends(recipe, space.history, find_fix=find_fix)
        keep_ending(space, None)
        bench = Bench(space, recipe)
        if stack.moved:
            older, newer = ("bad", "good") if find_fix else ("good", "bad")
            lineups = stack.lineup(old or new, Focus(), older), stack.lineup(new, Focus(), newer)
            result = _guilty_project(bench, *lineups, find_fix=find_fix)
        elif old is None:
            result = Loop(bench).without_a_good_end(new)
        else:
            result = _between(bench, Focus(), old, new, find_fix)
        result = result if stack.moved else past_the_followers(bench, result)
        keep_ending(space, result)
        return result


def past_the_followers(bench: Bench, result: Result) -> Result:
    """Where projects that follow the date moved together with the culprit, tell them apart."""
    good, bad = result.edge("good"), result.edge("bad")
    if result.status not in (Status.FOUND, Status.RANGE) or not (good and bad):
        return result
    sides = (bad, good) if result.find == "fix" else (good, bad)
    before, after = (bench.space.builder.stack.lineup(side.commit.hash, Focus()) for side in sides)
    if before | {OWN: ""} == after | {OWN: ""}:
        return result
    return _guilty_project(bench, before, after, find_fix=result.find == "fix")


def _between(bench: Bench, focus: Focus, old: str, new: str, find_fix: bool) -> Result:
    space = bench.space
    space.builder.turn_to(focus)
    bench.baseline = None
    graph = graph_between(space.history, old, new, find_fix=find_fix)
    bench.trust(new if find_fix else old)
    return Loop(bench, find_fix=find_fix, metric=bench.lens is None).over(graph)


def _guilty_project(bench: Bench, before: Lineup, after: Lineup, *, find_fix: bool) -> Result:
    """Move one project after another from the older stack to the newer, and search those steps.

    A mix of the two may not build. Then the projects are moved in the opposite order.
    """
    space = bench.space
    moved = [name for name in space.builder.stack.projects if before[name] != after[name]]
    if len(moved) == 1:
        return _within(bench, moved[0], before, after, find_fix)
    space.note(f"{', '.join(name or space.recipe.name for name in moved)} all moved")
    for order in (moved, moved[::-1]):
        lineups = {START: before}
        for n, name in enumerate(order, 1):
            lineups[name or "self"] = before | {each: after[each] for each in order[:n]}
        names = list(lineups)
        result = _between(bench, Focus(lineups=lineups), names[0], names[-1], find_fix)
        if result.culprit:
            n = names.index(result.culprit)
            return _within(bench, order[n - 1], lineups[names[n - 1]], lineups[names[n]], find_fix)
        if result.status is not Status.RANGE:
            return result
    ranges = (f"{n or space.recipe.name} {short(before[n])}..{short(after[n])}" for n in moved)
    reason = f"these moved together, and no mix of old and new could be tested: {', '.join(ranges)}"
    return replace(result, status=Status.INCONCLUSIVE, reason=reason)


def _within(bench: Bench, project: str, before: Lineup, after: Lineup, find_fix: bool) -> Result:
    space = bench.space
    name = project or space.recipe.name
    space.note(f"the change is in {name}")
    pins = {other: commit for other, commit in after.items() if other != project}
    result = _between(bench, Focus(project, pins), before[project], after[project], find_fix)
    others = ", ".join(f"{other or space.recipe.name} at {short(at)}" for other, at in pins.items())
    return replace(result, notes=(f"These are commits of {name}, with {others}.", *result.notes))
