"""A failure counts only if the device is seen to work after it."""

from bisector.bisecting.proposal import Finding, Proposal, SearchOn


def device_worked(proposal: Proposal) -> Finding:
    return None if proposal.tester.device_worked(proposal.conclusion) else SearchOn()
