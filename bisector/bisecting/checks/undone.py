"""The culprit's change is still in force, where the history hints that it was taken back."""

from dataclasses import replace

from bisector.bisecting.controls import good_side_passes_now, require_the_fault_again
from bisector.bisecting.proposal import AskInstead, Finding, Passed, Proposal
from bisector.bisecting.tester import OutdatedRuns
from bisector.model import Kind, Status
from bisector.search import Conclusion
from bisector.text import short

_MOST_TRIED = 4
"""If a revert gives no verdict, the next commits are tried in its place, up to so many in all."""
_MOST_CANDIDATES = 20


def change_was_not_undone(proposal: Proposal) -> Finding:
    if not proposal.edges() or proposal.tester.question.parents:
        return None
    suspects = _hinted(proposal)
    for later in suspects:
        following = [c for c in proposal.graph.names if proposal.contains(c, later)]
        for place, commit in enumerate(following[:_MOST_TRIED]):
            has_fault = _has_fault_after_a_control(proposal, commit)
            if has_fault is not None:
                if instead := search_from(proposal, commit, has_fault):
                    return instead
                if place or _has_a_later_repair(proposal, commit):
                    return _with_those_after(proposal, following, commit)
                break
        else:
            return _with_those_after(proposal, following)
    if not suspects:
        return None
    names = ", ".join(map(short, suspects))
    return Passed(f"{names} looked like a revert or a fix of it, and was not seen to undo it.")


def _hinted(proposal: Proposal) -> list[str]:
    """List the commits after the candidates that look like a revert of one, or of its repair."""
    candidates, graph = proposal.conclusion.candidates, proposal.graph
    loans = (loan for edge in proposal.edges() for loan in proposal.tester.repairs.of(edge.newer))
    lenders = [loan.lender for loan in loans if not loan.reverts]
    asked = [c for c in (*candidates[-_MOST_CANDIDATES:], *lenders) if c in graph.index]
    hinted = dict.fromkeys(c for commit in asked for c in proposal.tester.history.may_undo(commit))
    return [commit for commit in hinted if commit in graph.index and commit not in candidates]


def _has_fault_after_a_control(proposal: Proposal, commit: str) -> bool | None:
    """A failure may be an outage's. It counts if it comes again after the good side has passed."""
    proposal.require_time()
    proposal.tester.run(commit, clean=True)  # An incremental build may have kept the change.
    has_fault = proposal.has_fault(commit)
    if not has_fault or proposal.is_about(Kind.SLOW) or proposal.is_about(Kind.BUILD_FAILED):
        return has_fault
    if not good_side_passes_now(proposal):
        return None
    require_the_fault_again(proposal, commit)
    return True


def _has_a_later_repair(proposal: Proposal, commit: str) -> bool:
    """Say whether the commit has a repair that may be what brings the change back."""
    repairs = proposal.tester.repairs
    needed_anyway = repairs.of(proposal.span.older)
    loans = [loan for loan in repairs.of(commit) if loan not in needed_anyway]
    return any(not loan.reverts or loan.lender in _hinted(proposal) for loan in loans)


def _with_those_after(proposal: Proposal, following: list[str], *tested: str) -> Conclusion:
    """Add the suspects between a revert that cannot be tested and the first commit that can."""
    revert, *rest = following
    verdicts = proposal.conclusion.verdicts
    judged = [c for c in rest if c in proposal.builds and verdicts.get(c, "skip") != "skip"]
    judged = [c for c in judged if verdicts[c] == "bad" or not proposal.passes_are_void(c)]
    judged = [c for c in (*judged, *tested) if not _has_a_later_repair(proposal, c)]
    suspects = [c for c in rest if not any(c != j and proposal.contains(c, j) for j in judged)]
    reason = (
        f"the change is at {short(proposal.conclusion.candidates[0])}. But {short(revert)} looks "
        "like its revert and cannot be tested as it is, so a later commit may have brought it back"
    )
    return proposal.widened(suspects, reason)


def search_from(proposal: Proposal, later: str, has_fault: bool | None) -> AskInstead | None:
    """If a later commit behaves as the culprit's parent does, search on from there."""
    tester, span = proposal.tester, proposal.span
    if has_fault is None or has_fault != span.find_fix:
        return None
    parent = proposal.edges()[0].older
    status = proposal.compare(tester, replace(span, older=parent, newer=later)).status
    if status is Status.INCONCLUSIVE:
        raise OutdatedRuns(f"{short(later)} behaves as {short(parent)} does, but not in all runs")
    if not status.ends_agree:
        return None
    note = (
        f"{short(proposal.conclusion.candidates[0])} made the same change earlier, and it is gone "
        f"at {short(later)}. This result is about the change that is still in force."
    )
    proposal.note(note)
    question = replace(tester.question, span=replace(span, older=later))
    return AskInstead(tester.asking(question), note)
