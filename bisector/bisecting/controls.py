"""The controls that several checks share. Each tells a commit's failure from an outage's."""

from bisector.bisecting.proposal import Proposal
from bisector.bisecting.tester import OutdatedRuns
from bisector.model import Kind, Symptom
from bisector.search import Conclusion
from bisector.text import short

_MOST_CONTROL_RUNS = 3


def failure_now(proposal: Proposal, commit: str) -> Symptom | None:
    """Build a commit from nothing, and give the failure if it does not build."""
    proposal.require_time()
    proposal.tester.forget_builds([commit])
    symptom = proposal.tester.run(commit, clean=True).symptom
    return symptom if symptom.kind is Kind.BUILD_FAILED else None


def outage_now(proposal: Proposal, commit: str) -> Conclusion | None:
    """Build a commit from nothing that has built before. If that fails, give the ending."""
    failure = failure_now(proposal, commit)
    if failure is None:
        return None
    proposal.tester.forget_builds([commit])
    reason = (
        f"{short(commit)} built before, and does not now: {failure.detail}. So the cause "
        "is no commit, but the machine or the network. Cure that, and run the command again"
    )
    return proposal.withdrawn(reason, clears_the_candidates=True)


def good_side_passes_now(proposal: Proposal) -> bool:
    """Run the good side. If it shows the symptom every time, no failure means anything now."""
    proposal.require_time()
    good = proposal.side("good")[0]
    symptoms = (proposal.tester.run(good).symptom for _ in range(_MOST_CONTROL_RUNS))
    return not all(map(proposal.conclusion.shows, symptoms))


def require_the_fault_again(proposal: Proposal, commit: str) -> None:
    """Run a commit that has failed. If it passes now, the stored runs cannot be believed."""
    if proposal.has_fault(commit) is False:
        raise OutdatedRuns(f"{short(commit)} failed, and passes now")
