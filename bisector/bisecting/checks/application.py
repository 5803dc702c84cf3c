"""Where the probe replays one launch of an application, the application agrees with the answer.

It is run on both sides. Its fault may have been mended later and have come back as another, so it
is also run on one commit on the way to the newer end, and on those that look like a revert.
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
    tested = [build.commit for build in proposal.run.evidence() if build.built]
    later = [line[n] for n in sorted(built, key=lambda n: abs(2 * n - len(line)))[:1]]
    later += [c for c in proposal.tester.history.may_undo(edge.newer) if c in tested]
    for commit in dict.fromkeys(later) if agrees else ():
        span = replace(edge, newer=commit)
        seen = proposal.tester.ask_the_application(span.good, span.bad)
        if seen and not seen[0]:
            agrees, remark = seen
            break
    if agrees:
        return Passed(f"The application confirms it: {remark}.", is_news=True)
    return proposal.withdrawn(f"the replay leads to {short(edge.newer)}, and {remark}")
