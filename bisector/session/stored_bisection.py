"""Take up a bisection again from what its work directory has stored."""

from dataclasses import replace

from bisector.bisecting.checks.one_project import START
from bisector.bisecting.question import Question
from bisector.building.builds import Builds
from bisector.building.repairs import Carried
from bisector.building.stack import SearchAxis
from bisector.building.target import OWN
from bisector.model import Status
from bisector.result import Result
from bisector.session.answering import answer_so_far
from bisector.span import Span
from bisector.testing.conditions import Conditions
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve_ends
from bisector.workspace.workspace import Workspace


def builds_of(space: Workspace, result: Result) -> Builds | None:
    """Make the view that the bisection had, with the toolchains and the repairs that it chose."""
    if START in (result.good, result.bad):
        return None
    if result.outer:
        own = result.pins.get("self", result.outer.hash)
        return space.builds.for_range(own, own) if own == result.outer.hash else None
    pins = {OWN if name == "self" else name: commit for name, commit in result.pins.items()}
    builds = Builds.of(space.builder, SearchAxis(result.project or OWN, pins))
    builds = builds.for_range(result.span.older or result.bad, result.span.newer)
    carried = (Carried(each.source, each.reverts) for each in result.repairs if each.carried)
    return replace(builds, carried=tuple(dict.fromkeys(carried)))


def result_so_far(space: Workspace) -> Result:
    """Sum up the journal of a bisection that was cut off."""
    runner = ProbeRunner(space, space.recipe)
    older, newer = resolve_ends(space.recipe, space.history, find_fix=space.options.find_fix)
    span = Span(older or "", newer, space.options.find_fix)
    reason = "the bisection is not finished; run its command again to go on"
    if older is None or space.builder.stack.moved:
        return Result(Status.INCONCLUSIVE, span.good, span.bad, span.find, reason=reason)
    conditions = Conditions(runner, space.builds.for_range(older, newer))
    if any(build.clean for _, build in conditions.builds.stored({span.good})):
        conditions = conditions.compared_with(span.good)
    return answer_so_far(conditions, Question(span), reason)
