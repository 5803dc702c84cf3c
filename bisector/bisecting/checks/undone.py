"""The culprit's change is still in force, where the history hints that it was taken back."""

from dataclasses import replace

from bisector.bisecting.proposal import AskInstead, Finding, Passed, Proposal
from bisector.model import Status
from bisector.text import short


def change_was_not_undone(proposal: Proposal) -> Finding:
    if proposal.conclusion.status is not Status.FOUND or proposal.tester.question.parents:
        return None
    hinted = proposal.tester.history.may_undo(proposal.conclusion.candidates[0])
    suspects = [commit for commit in hinted if commit in proposal.graph.index]
    for later in suspects:
        if instead := search_from(proposal, later):
            return instead
    if not suspects:
        return None
    names = ", ".join(map(short, suspects))
    return Passed(f"{names} looked like a revert or a fix of it, and was not seen to undo it.")


def search_from(proposal: Proposal, later: str) -> AskInstead | None:
    """Test a later commit. If it behaves as the culprit's parent does, search on from there."""
    tester, span = proposal.tester, proposal.span
    has_fault = proposal.has_fault(later)
    if has_fault is None or has_fault != span.find_fix:
        return None
    if not has_fault and tester.works(later) is False and tester.works(span.bad):
        return None  # Its driver does not work, so its passes are void.
    parent = proposal.edges()[0].older
    if not proposal.compare(tester, replace(span, older=parent, newer=later)).status.ends_agree:
        return None
    note = (
        f"{short(proposal.conclusion.candidates[0])} made the same change earlier, and it is gone "
        f"at {short(later)}. This result is about the change that is still in force."
    )
    proposal.note(note)
    question = replace(tester.question, span=replace(span, older=later))
    return AskInstead(tester.asking(question), note)
