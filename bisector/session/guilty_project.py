"""Where several projects of a stack moved, find the guilty one, and then bisect that."""

from dataclasses import replace

from bisector.building.builds import Builds
from bisector.building.stack import SearchAxis, StackRevisions
from bisector.building.target import OWN
from bisector.model import Status
from bisector.result import Result
from bisector.session.answering import answer
from bisector.span import Span
from bisector.testing.conditions import Question, question_for
from bisector.text import short
from bisector.workspace.workspace import Workspace

START = "(start)"
"""The combination in which no project has moved. The others are named for the last that has."""


def past_the_followers(space: Workspace, question: Question, result: Result) -> Result:
    """Where projects that follow the date moved together with the culprit, tell them apart."""
    good, bad = result.edge("good"), result.edge("bad")
    if not result.status.names_commits or not (good and bad):
        return result
    edges = Span.between(good.commit.hash, bad.commit.hash, find_fix=question.span.find_fix)
    before = space.builder.stack.revisions(edges.older, SearchAxis())
    after = space.builder.stack.revisions(edges.newer, SearchAxis())
    if all(before[name] == after[name] for name in before if name != OWN):
        return result
    return find_guilty_project(space, question, before, after)


def find_guilty_project(
    space: Workspace, question: Question, before: StackRevisions, after: StackRevisions
) -> Result:
    """Move one project after another from the older stack to the newer, and search those steps.

    A mix of the two may not build. Then the projects are moved in the opposite order.
    """
    moved = [name for name in space.builder.stack.projects if before[name] != after[name]]
    if len(moved) == 1:
        return _within(space, question, moved[0], before, after)
    space.note(f"{', '.join(name or space.recipe.name for name in moved)} all moved")
    for order in (moved, list(reversed(moved))):
        combinations = {START: before}
        for count, name in enumerate(order, 1):
            combinations[name or "self"] = before | {each: after[each] for each in order[:count]}
        names = list(combinations)
        result = _along(space, question, SearchAxis(combinations=combinations), START, names[-1])
        if result.culprit:
            step = names.index(result.culprit)
            sides = combinations[names[step - 1]], combinations[names[step]]
            return _within(space, question, order[step - 1], *sides)
        if result.status is not Status.RANGE:
            return result
    ranges = (f"{n or space.recipe.name} {short(before[n])}..{short(after[n])}" for n in moved)
    reason = f"these moved together, and no mix of old and new could be tested: {', '.join(ranges)}"
    return replace(result, status=Status.INCONCLUSIVE, reason=reason)


def _within(
    space: Workspace,
    question: Question,
    project: str,
    before: StackRevisions,
    after: StackRevisions,
) -> Result:
    name = project or space.recipe.name
    space.note(f"the change is in {name}")
    pins = {other: commit for other, commit in after.items() if other != project}
    result = _along(space, question, SearchAxis(project, pins), before[project], after[project])
    others = ", ".join(f"{other or space.recipe.name} at {short(at)}" for other, at in pins.items())
    return replace(result, notes=(f"These are commits of {name}, with {others}.", *result.notes))


def _along(
    space: Workspace, question: Question, axis: SearchAxis, older: str, newer: str
) -> Result:
    """Ask the same question along another axis."""
    conditions = replace(question.conditions, builds=Builds.of(space.builder, axis))
    span = Span(older, newer, question.span.find_fix)
    return answer(space, question_for(conditions, span, question.classify))
