"""No ending rests on a build that another machine made."""

from bisector.bisecting.proposal import Finding, Passed, Proposal, SearchOn
from bisector.model import Status
from bisector.text import short


def builds_were_made_here(proposal: Proposal) -> Finding:
    conclusion = proposal.conclusion
    rests_on = {*conclusion.bounds, *conclusion.candidates}
    if conclusion.status is Status.INCONCLUSIVE:
        # Any imported build may be what contradicts the candidates.
        rests_on = set(proposal.builds) if conclusion.candidates else set()
    imported = [c for c, build in proposal.builds.items() if c in rests_on and build.imported]
    for commit in imported:
        proposal.note(f"the answer would rest on an imported build of {short(commit)}; building it")
    if imported:
        proposal.tester.forget_builds(imported)
        return SearchOn()
    has_a_mark = any(proposal.builds[commit].mark for commit in conclusion.bounds)
    if has_a_mark or not proposal.names_commits:
        return None
    if not proposal.tester.set_up.is_built_here:
        return Passed("Both sides were unpacked here.")
    return Passed("Both sides were built here, from a new checkout and an empty build directory.")
