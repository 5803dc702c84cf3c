"""The closing check: an ending holds when the probe is run now, on its two sides in turns.

Stored runs may be those of a script that was edited unseen, or of an outage that has passed.
"""

from bisector.bisecting.proposal import Finding, Passed, Proposal, SearchOn
from bisector.model import Event, Kind, Observation
from bisector.search.closing import ClosingCheck
from bisector.text import counted

_LEAST_RUNS = 3
"""The check gets its culprit, parent and culprit even if the budget has just run out."""


def runs_hold_now(proposal: Proposal) -> Finding:
    tester, conclusion = proposal.tester, proposal.conclusion
    if conclusion.runs_are_outdated:
        proposal.run.distrust(str(conclusion.reason))
        return SearchOn()

    def run(commit: str) -> Observation:
        if check.runs > _LEAST_RUNS:
            proposal.require_time()
        return tester.run(commit)

    evidence = proposal.run.evidence()
    check = ClosingCheck(conclusion, evidence, tester.sitting, tester.costs(evidence), run)
    spared = [commit for commit, build in proposal.builds.items() if build.harmful]
    if disagreement := check.make(tester.settings.better, spared):
        proposal.run.distrust(disagreement.text, conclusion.bounds)
        return SearchOn()
    if check.runs:
        tester.tell(Event("done", f"closing check: {counted(check.runs, 'run')}"))
        return SearchOn()
    sides = [proposal.builds[commit] for commit in conclusion.bounds]
    if proposal.is_about(Kind.BUILD_FAILED) or any(side.mark or side.harmful for side in sides):
        return None
    return Passed("The two sides were run in turns at the end, and only the bad one has the fault.")
