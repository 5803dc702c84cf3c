"""Where the probe replays one launch of an application, the application agrees with the answer.

It is run on both sides, and on one commit between the culprit and the newer end, since its fault
may have been mended there and have come back as another.
"""

from dataclasses import replace

from bisector.bisecting.checks.long_stretches import line_to_the_newer_end
from bisector.bisecting.proposal import Finding, Passed, Proposal
from bisector.text import short


def application_agrees(proposal: Proposal) -> Finding:
    if not proposal.edges():
        return None
    edge = proposal.edges()[0]
    seen = proposal.tester.ask_the_application(edge.good, edge.bad)
    if seen is None:
        return None
    agrees, remark = seen
    line = line_to_the_newer_end(proposal)
    verdicts = proposal.conclusion.verdicts
    built = [n for n in range(1, len(line) - 1) if verdicts.get(line[n], "skip") != "skip"]
    if agrees and built:
        later = replace(edge, newer=line[min(built, key=lambda n: abs(2 * n - len(line)))])
        seen = proposal.tester.ask_the_application(later.good, later.bad)
        if seen and not seen[0]:
            agrees, remark = seen
    if agrees:
        return Passed(f"The application confirms it: {remark}.", is_news=True)
    return proposal.withdrawn(f"the replay leads to {short(edge.newer)}, and {remark}")
