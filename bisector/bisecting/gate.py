"""The one way to an answer. Whoever has a question gets its `Answer` here, and nowhere else.

A search only proposes. The proposal then meets each check in turn. What they establish together
is that this commit's change, and nothing else, turns a pass into the bad end's symptom, and that
this still holds at the bad end.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from bisector.bisecting.checks.application import application_agrees
from bisector.bisecting.checks.broken_builds import broken_builds_have_a_control
from bisector.bisecting.checks.device import device_worked
from bisector.bisecting.checks.git import git_agrees
from bisector.bisecting.checks.good_side import good_side_works
from bisector.bisecting.checks.long_stretches import no_long_stretch_is_untested
from bisector.bisecting.checks.luck import difference_is_not_luck
from bisector.bisecting.checks.marks import marks_are_current
from bisector.bisecting.checks.one_project import one_project_moved
from bisector.bisecting.checks.own_builds import builds_were_made_here
from bisector.bisecting.checks.repairs import repairs_are_innocent
from bisector.bisecting.checks.runs_now import runs_hold_now
from bisector.bisecting.checks.settings import settings_are_the_same
from bisector.bisecting.checks.undone import change_was_not_undone
from bisector.bisecting.merged_histories import without_foreign_histories
from bisector.bisecting.proposal import AskInstead, Finding, Passed, Proposal, SearchOn
from bisector.bisecting.search_run import BudgetSpent, SearchRun
from bisector.bisecting.tester import OutdatedRuns, Tester
from bisector.model import Kind
from bisector.search import Conclusion
from bisector.span import Span

Check = Callable[[Proposal], Finding]

CHECKS: tuple[Check, ...] = (
    marks_are_current,
    builds_were_made_here,
    runs_hold_now,
    device_worked,
    difference_is_not_luck,
    change_was_not_undone,
    no_long_stretch_is_untested,
    broken_builds_have_a_control,
    settings_are_the_same,
    good_side_works,
    repairs_are_innocent,
    application_agrees,
    one_project_moved,
    git_agrees,
)
CHECKS_OF_A_COMPARISON = (
    builds_were_made_here,
    runs_hold_now,
    device_worked,
    difference_is_not_luck,
    application_agrees,
)
"""A check may compare two builds of its own. That blames nobody, so sound runs are enough."""


@dataclass(frozen=True)
class Answer:
    """How a question ended."""

    conclusion: Conclusion
    tester: Tester
    """The one whose builds and runs the conclusion is about."""
    span: Span
    checks: tuple[str, ...] = ()


def answer(tester: Tester) -> Answer:
    """Search between the question's ends, until a proposal has met all the checks."""
    return _answer(tester, CHECKS)


def answer_so_far(tester: Tester, reason: str) -> Answer:
    """Answer from the stored runs. No check can be made, so no culprit is named."""
    return Answer(SearchRun(tester, tester.graph).so_far(reason), tester, tester.question.span)


def _answer(tester: Tester, checks: Sequence[Check]) -> Answer:
    run = SearchRun(tester, without_foreign_histories(tester))
    run.begin()
    while True:
        try:
            if found := _verify(Proposal(run, run.propose(), _settle), checks):
                return found
        except OutdatedRuns as outdated:
            run.distrust(str(outdated))
        except BudgetSpent:
            conclusion = run.so_far("the budget ran out; run the same command again to go on")
            return Answer(run.finish(conclusion), tester, tester.question.span)


def _settle(tester: Tester) -> Conclusion:
    return _answer(tester, CHECKS_OF_A_COMPARISON).conclusion


def _verify(proposal: Proposal, checks: Sequence[Check]) -> Answer | None:
    """Make the checks in order. Gives None if the search has to look again."""
    passed: list[Passed] = []
    # A guess at the good end that has proved wrong is no ending, so there is nothing to check.
    for check in () if proposal.conclusion.look_further else checks:
        match finding := check(proposal):
            case None:
                pass
            case Passed():
                passed.append(finding)
            case SearchOn():
                return None
            case Conclusion():
                proposal = replace(proposal, conclusion=finding)
            case AskInstead():
                proposal.run.finish(proposal.conclusion)
                other = answer_instead(finding, proposal.span)
                if _turns_to_a_broken_build(proposal, other.conclusion):
                    reason = "a closer look at the candidate met a broken build, and no verdict"
                    proposal = replace(proposal, conclusion=proposal.withdrawn(reason))
                elif other.conclusion.status.names_commits or finding.otherwise is None:
                    return other
                else:
                    proposal.require_time()
                    proposal = replace(proposal, conclusion=finding.otherwise)
            case _:
                assert_never(finding)
    if not proposal.names_commits:
        passed = []
    news = [each.text for each in passed if each.is_news]
    conclusion = replace(proposal.conclusion, notes=(*news, *proposal.conclusion.notes))
    sentences = tuple(each.text for each in passed)
    return Answer(proposal.run.finish(conclusion), proposal.tester, proposal.span, sentences)


def _turns_to_a_broken_build(proposal: Proposal, other: Conclusion) -> bool:
    """Say whether a question that a check asked blames a commit for what is not the symptom."""
    both_blame = proposal.names_commits and other.status.names_commits
    is_a_broken_build = other.symptom is not None and other.symptom.kind is Kind.BUILD_FAILED
    return both_blame and is_a_broken_build and not proposal.is_about(Kind.BUILD_FAILED)


def answer_instead(finding: AskInstead, span: Span) -> Answer:
    """Answer the question that replaces the one about `span`."""
    other = answer(finding.tester)
    if finding.note:
        notes = (finding.note, *other.conclusion.notes)
        other = replace(other, conclusion=replace(other.conclusion, notes=notes))
    is_about_these_commits = finding.keeps_the_ends and other.span.newer == span.newer
    return replace(other, span=span) if is_about_these_commits else other
