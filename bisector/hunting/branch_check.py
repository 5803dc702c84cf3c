"""Judge a branch against its merge base, and bisect within it whatever has changed."""

from dataclasses import replace

from bisector.building.builds import Builds
from bisector.errors import InputError
from bisector.hunting.changes import bisect_change
from bisector.hunting.comparison import Difference, comparers_for
from bisector.hunting.locate import locate, unanswered
from bisector.hunting.news import Check
from bisector.hunting.probes import (
    bisect_the_build,
    build_failure,
    every_probe,
    finish,
    run_probes,
    workspace_for,
)
from bisector.hunting.records import CodeChange, TipOutcome
from bisector.hunting.runs import OutOfTime, ProbeRuns
from bisector.model import Kind, Progress, Symptom
from bisector.recipe import Recipe
from bisector.recipe.lists import read_lists
from bisector.span import Span
from bisector.suites.lists import Lists
from bisector.testing.revisions import tip_of
from bisector.text import short
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace

_UNFINISHED = "the budget ran out before the commit was found"


def check(
    recipe: Recipe,
    revision: str,
    options: Options | None = None,
    progress: Progress | None = None,
    *,
    base: str | None = None,
) -> Check:
    """Run every probe on `revision` and on its merge base with `base`, or with `source.branch`.

    Raises BisectError for bad input and for a fault of the set-up.
    """
    lists = read_lists(recipe.spec.hunt, recipe.document)
    probes = every_probe(recipe, lists)
    with workspace_for(recipe, probes, options, progress) as space:
        tip = space.history.resolve(revision, "REV")
        target = space.history.resolve(base, "--base") if base else tip_of(recipe, space.history)
        merge_base = _merge_base(space, tip, target)
        if merge_base == tip and not (base or recipe.spec.source.branch):
            raise InputError(
                f"{revision} has no commit that HEAD lacks, so there is nothing to compare; name "
                "the branch that it is to merge into, with --base or `source.branch`"
            )
        found = Check(tip, base=merge_base)
        if merge_base == tip:
            found.notes.append("It is merged already, so there is nothing to compare.")
        else:
            _compare_and_bisect(space, found, probes, lists, target)
        finish(found, space)
        return found


def _merge_base(space: Workspace, tip: str, target: str) -> str:
    if merge_base := space.history.merge_base(tip, target):
        return merge_base
    cure = "name the branch that it is to merge into, with --base"
    if space.history.shallow:
        cure = "the clone is shallow, so run `git fetch --unshallow` there"
    raise InputError(f"{short(tip)} and {short(target)} have no merge base; {cure}")


def _compare_and_bisect(
    space: Workspace, found: Check, probes: list[Recipe], lists: Lists, target: str
) -> None:
    """Compare every probe before any is bisected, so that a budget goes a long way."""
    builds = space.builds.for_range(found.base, found.tip)
    comparers = comparers_for(space, builds, probes, found, lists, target)
    try:
        if _tip_builds(space, builds, found):
            run_probes(comparers, found)
    except OutOfTime:
        found.problems.append("the budget ran out before every probe was compared")
    for comparer in comparers:
        for difference in comparer.differences:
            _bisect_difference(comparer.runs, difference, found)
    for comparer in comparers:
        if comparer.is_slower:
            _bisect_slowdown(comparer.runs, found)
    flaky = {each.name: each for each in found.flaky}
    found.outcomes = [flaky.get(each.name, each) for each in found.outcomes]


def _tip_builds(space: Workspace, builds: Builds, found: Check) -> bool:
    if at_base := build_failure(space, builds, found.base):
        found.notes.append(f"The base {at_base}")
    if at_tip := build_failure(space, builds, found.tip):
        found.problems.append(at_tip)
        if not at_base and (change := bisect_the_build(space, builds, found, found.base)):
            found.changes.append(change)
    return not at_tip


def _bisect_difference(runs: ProbeRuns, difference: Difference, found: Check) -> None:
    test, change, earlier = difference
    try:
        bisected = bisect_change(runs, test, change, earlier, found)
    except OutOfTime:
        span = Span(found.base, found.tip, find_fix=change.kind == "fix")
        result = replace(unanswered(span, _UNFINISHED), symptom=change.symptom)
        bisected = CodeChange(runs.name, test or None, result, change.kind)
    if bisected.result.status.ends_agree:
        found.flaky.append(TipOutcome.of(runs.name, test, "flaky", runs.whole.take(found.tip, 1)))
    else:
        found.changes.append(bisected)


def _bisect_slowdown(runs: ProbeRuns, found: Check) -> None:
    span = Span(found.base, found.tip)
    try:
        result = locate(runs.whole.tester, span)
    except OutOfTime:
        result = unanswered(span, _UNFINISHED)
    if not result.status.ends_agree:
        slow = Symptom(Kind.SLOW, f"its metric is {found.metrics[runs.name]:.3f} of the base's")
        result = replace(result, symptom=result.symptom or slow)
        found.changes.append(CodeChange(runs.name, None, result, "slowdown"))
