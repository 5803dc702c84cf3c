"""A real `git bisect`, given the same verdicts, names the same commit."""

from bisector.bisecting.proposal import Finding, Passed, Proposal
from bisector.model import Status
from bisector.text import short


def git_agrees(proposal: Proposal) -> Finding:
    tester, conclusion = proposal.tester, proposal.conclusion
    if not proposal.names_commits or conclusion.candidates[0] not in proposal.graph.index:
        return None
    first, whole = conclusion.candidates[0], tester.graph
    for parent in (whole.names[n] for n in whole.parents(whole.index[first])):
        if parent not in proposal.graph.index:  # Git would want to search that history too.
            text = (
                f"{short(first)} merges an unrelated history, whose own commits cannot be tested. "
                f"The cause may be any of them, up to {short(parent)}."
            )
            return Passed(text, is_news=True)
    named = tester.history.ask_git(conclusion.verdicts)
    if named is None or conclusion.status is not Status.FOUND:
        return None
    if named != first:
        return proposal.withdrawn(f"git bisect, given the same verdicts, names {named}")
    return Passed("`git bisect`, given the same verdicts, names the same commit.")
