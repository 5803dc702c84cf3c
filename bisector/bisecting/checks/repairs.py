"""A repair does not carry the fault.

Both sides must have the same repairs. Even then, a repair may switch on what the culprit only
prepared, so its lender is a suspect too. The lender is cleared if it only restores what the older
end has, or if the sides still differ when the commit that broke them is reverted instead.
"""

from dataclasses import replace

from bisector.bisecting.proposal import AskInstead, Finding, Passed, Proposal, SearchOn
from bisector.bisecting.tester import Loan, Tester
from bisector.model import Kind, Status
from bisector.search import Conclusion
from bisector.span import Span
from bisector.text import short


def repairs_are_innocent(proposal: Proposal) -> Finding:
    repairs, span = proposal.tester.repairs, proposal.span
    status = proposal.conclusion.status
    # An end with a repair that was only guessed may not be the build that the user asked about.
    is_an_ending = status.names_commits or status.ends_agree
    if is_an_ending and (repairs.drop_needless(span.good) or repairs.drop_needless(span.bad)):
        return SearchOn()
    only_bad_was_repaired = repairs.of(span.bad) and not repairs.of(span.good)
    if status is Status.NOT_REPRODUCED and only_bad_was_repaired:
        proposal.note("once repaired, the bad end passes; so its broken build is the symptom")
        return AskInstead(repairs.left_out())
    if proposal.is_about(Kind.BUILD_FAILED):
        has_repairs = any(repairs.of(edge.bad) for edge in proposal.edges())
        return AskInstead(repairs.left_out()) if has_repairs else None
    sentences = []
    widened = None
    for edge in proposal.edges():
        tester = proposal.tester
        if unshared := _unshared(tester, edge):
            if repairs.drop_needless(edge.older) or repairs.drop_needless(edge.newer):
                return SearchOn()
            ways = repairs.shared(edge.older, edge.newer)
            shared = next((way for way in ways if proposal.still_differ(way, edge)), None)
            if shared is None:
                # The repairs that both sides have cannot be cleared now either.
                needed_anyway = repairs.of(span.older)
                others = [loan for loan in repairs.of(edge.newer) if loan not in needed_anyway]
                return _with_the_repaired_stretch(proposal, unshared, others)
            tester = shared
        for loan in dict.fromkeys((*tester.repairs.of(edge.older), *tester.repairs.of(edge.newer))):
            cleared = _clear(proposal, tester, loan, edge)
            if isinstance(cleared, Conclusion):
                # The other lenders are still to be cleared, or to join the suspects.
                widened = cleared
                proposal = replace(proposal, conclusion=widened)
            else:
                sentences.append(cleared)
    return widened or (Passed(" ".join(dict.fromkeys(sentences))) if sentences else None)


def _unshared(tester: Tester, edge: Span) -> list[Loan]:
    """List the repairs that one side has and the other lacks."""
    repairs = tester.repairs
    return [
        loan
        for one, other in ((edge.older, edge.newer), (edge.newer, edge.older))
        for loan in repairs.of(one)
        if not repairs.has(other, loan)
    ]


def _with_the_repaired_stretch(
    proposal: Proposal, loans: list[Loan], others: list[Loan]
) -> Conclusion:
    """The commits up to a fix, or since a reverted one, cannot be tested without it either."""
    graph, candidates = proposal.graph, proposal.conclusion.candidates
    lenders = list(dict.fromkeys(loan.lender for loan in loans))
    inside = [graph.index[commit] for commit in (*candidates, *lenders) if commit in graph.index]
    oldest, newest = min(inside), max(inside)
    behind = graph.ancestors(newest)
    between = [n for n in range(oldest, newest) if behind[n] and graph.ancestors(n)[oldest]]
    reason = (
        f"with repairs, the change is at {short(candidates[0])}; but only one side of it has the "
        f"repair from {', '.join(map(short, lenders))}, which may be the cause"
    )
    lenders += [loan.lender for loan in others if not loan.reverts]
    return proposal.widened([*(graph.names[n] for n in between), *lenders], reason)


def _clear(proposal: Proposal, tester: Tester, loan: Loan, edge: Span) -> str | Conclusion:
    """Say why the lender is innocent, or add it to the suspects."""
    lender = short(loan.lender)
    if loan.reverts:
        return f"The two sides differ with part of {lender} reverted, so that is not the cause."
    if loan.lender in proposal.conclusion.candidates:
        return f"The repair from {lender} does not bring the change by itself."
    older_end_needs_it = loan in tester.repairs.of(proposal.span.older)
    if not older_end_needs_it and tester.repairs.has(proposal.span.older, loan):
        return f"The repair from {lender} only restores what the older end has."
    reverted = []
    for way in tester.repairs.replaced(loan, edge.older, edge.newer):
        trial = proposal.compare(way.tester, edge)
        if proposal.is_confirmed_by(trial, way.tester, edge):
            return (
                f"The repair from {lender} is not the cause: the two sides also differ with part "
                f"of {short(way.setting)} reverted instead."
            )
        if trial.status.ends_agree and way.tester.works(edge.good) is not False:
            reverted.append(way.setting)
    if older_end_needs_it and not reverted:
        return (
            f"The older end has the repair from {lender} too, so that alone is not the cause. No "
            "way was found to test these commits without it."
        )
    reason = (
        f"with the repair from {lender}, the change is at {short(edge.newer)}. It could not be "
        "shown there without that repair, so the repair may switch it on"
    )
    return proposal.widened([loan.lender, *reverted], reason)
