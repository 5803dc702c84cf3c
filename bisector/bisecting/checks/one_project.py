"""Only one project of a stack differs between the two sides.

Where several moved, they are moved one after another from the older stack to the newer, and those
steps are searched. The project of the guilty step is then bisected, with the others pinned.
"""

from dataclasses import replace

from bisector.bisecting.proposal import AskInstead, Finding, Passed, Proposal
from bisector.bisecting.tester import Revisions, Tester
from bisector.model import Event, Status
from bisector.text import short

START = "(start)"
"""The step at which no project has moved. The others are named for the last that has."""


def one_project_moved(proposal: Proposal) -> Finding:
    set_up = proposal.tester.set_up
    if set_up.steps:
        return _after_the_steps(proposal)
    for edge in proposal.edges():
        before, after = set_up.revisions(edge.older), set_up.revisions(edge.newer)
        if any(before[name] != edge.older for name in _moved(before, after)):
            return ask_which_project(proposal.tester, before, after)
    if proposal.names_commits and len(set_up.revisions(proposal.span.newer)) > 1:
        return Passed("The stack's other projects are at the same commits on both sides.")
    return None


def ask_which_project(tester: Tester, before: Revisions, after: Revisions) -> AskInstead:
    moved = _moved(before, after)
    if len(moved) == 1:
        return _within(tester, before, after)
    tester.tell(Event("note", f"{', '.join(_title(tester, name) for name in moved)} all moved"))
    return _over_steps(tester, moved, before, after)


def _after_the_steps(proposal: Proposal) -> Finding:
    tester = proposal.tester
    steps = tester.set_up.steps
    if proposal.conclusion.status is Status.FOUND:
        (edge,) = proposal.edges()
        return _within(tester, steps[edge.older], steps[edge.newer])
    if proposal.conclusion.status is not Status.RANGE:
        return None
    before, first, *_, after = steps.values()
    moved = _moved(before, after)
    if _moved(before, first) == moved[:1]:  # A mix may build if they move in the opposite order.
        return _over_steps(tester, moved[::-1], before, after)
    ranges = (f"{_title(tester, n)} {short(before[n])}..{short(after[n])}" for n in moved)
    return proposal.withdrawn(
        f"these moved together, and no mix of old and new could be tested: {', '.join(ranges)}"
    )


def _over_steps(
    tester: Tester, order: list[str], before: Revisions, after: Revisions
) -> AskInstead:
    steps = {START: before}
    for count, name in enumerate(order, 1):
        steps[name or "self"] = {**before, **{each: after[each] for each in order[:count]}}
    span = replace(tester.question.span, older=START, newer=list(steps)[-1])
    return AskInstead(tester.set_up.over_steps(steps, span), keeps_the_ends=False)


def _within(tester: Tester, before: Revisions, after: Revisions) -> AskInstead:
    (project,) = _moved(before, after)
    tester.tell(Event("note", f"the change is in {_title(tester, project)}"))
    pins = {name: commit for name, commit in after.items() if name != project}
    span = replace(tester.question.span, older=before[project], newer=after[project])
    others = ", ".join(f"{_title(tester, name)} at {short(at)}" for name, at in pins.items())
    note = f"These are commits of {_title(tester, project)}, with {others}."
    return AskInstead(tester.set_up.within(project, pins, span), note, keeps_the_ends=False)


def _moved(before: Revisions, after: Revisions) -> list[str]:
    return [name for name in before if before[name] != after[name]]


def _title(tester: Tester, project: str) -> str:
    return project or tester.set_up.own_name
