"""The good side really works.

A probe that looks for a wrong instruction, a crash or a slow run also passes on a driver that does
nothing. If the parent fails the sanity probe and the culprit passes it, the culprit only mended the
driver and so uncovered the fault. Its change is then carried back, and the search goes on. In a
search for a fix, the commit that broke the driver is reverted in the same way.
"""

from dataclasses import replace

from bisector.bisecting.proposal import (
    AskInstead,
    Finding,
    Passed,
    Proposal,
    only_the_bad_one_works,
)
from bisector.bisecting.question import GoodEnd
from bisector.model import Kind, Status
from bisector.search import Conclusion
from bisector.span import Span
from bisector.text import short


def good_side_works(proposal: Proposal) -> Finding:
    tester = proposal.tester
    if proposal.is_about(Kind.BUILD_FAILED):
        return None
    finding = None
    for edge in proposal.edges():
        works = tester.works(edge.good) if proposal.builds[edge.good].built else None
        if works is False:
            bad = proposal.builds[edge.bad]
            can_be_run = bad.built and not bad.harmful
            if can_be_run and only_the_bad_one_works(tester, edge.good, edge.bad):
                return _with_void_passes(proposal, edge)
            text = (
                "The sanity probe fails on both sides, so it cannot show that the good one works."
            )
            return Passed(text, is_news=True)
        if works:
            finding = Passed("The good side passes the sanity probe, so its driver works.")
    return finding


def _with_void_passes(proposal: Proposal, edge: Span) -> Finding:
    tester, fix = proposal.tester, edge.find_fix
    why = (
        f"{short(edge.good)} fails the sanity probe and {short(edge.bad)} passes it, so the passes "
        "on that side are void"
    )
    proposal.note(why)
    sound = _nearest_sound_pass(proposal, edge)
    stretch = _up_to(proposal, edge, sound or proposal.span.good, why)
    is_a_guess = tester.question.good_end is GoodEnd.GUESSED
    carrying = None
    if proposal.conclusion.status is Status.FOUND:
        carrying = tester.repairs.carrying(edge.newer, reverts=fix)
    if carrying is None or not carrying.works(edge.good):
        if sound:
            return stretch
        reason = f"{stretch.reason}. No commit that works was seen to pass, so it may lie beyond"
        if tester.question.good_end is GoodEnd.TRUSTED:
            return replace(stretch, reason=reason)
        return replace(stretch, status=Status.INCONCLUSIVE, reason=reason, look_further=is_a_guess)
    what = "The later commits were tested without it" if fix else "Its change was carried back"
    note = f"{short(edge.newer)} only {'hid' if fix else 'uncovered'} the fault: {why}. {what}."
    if not sound:
        how = "reverted" if fix else "carried back"
        reason = (
            f"{why}, up to the good end. With {short(edge.newer)} {how},"
            " no commit could be named: it brings the fault itself, or the good end has it already"
        )
        stretch = replace(
            stretch, status=Status.INCONCLUSIVE, reason=reason, look_further=is_a_guess
        )
    return AskInstead(carrying, note, otherwise=stretch)


def _nearest_sound_pass(proposal: Proposal, edge: Span) -> str | None:
    """Find the tested commit nearest to the good side that works, and does not have the fault."""
    for commit in sorted(proposal.builds, key=proposal.graph.index.__getitem__)[
        :: 1 if edge.find_fix else -1
    ]:
        beyond = Span.between(commit, edge.good, find_fix=edge.find_fix)
        if (
            commit != edge.good
            and proposal.builds[commit].built
            and proposal.contains(beyond.newer, beyond.older)
            and proposal.tester.works(commit)
            and proposal.has_fault(commit) is False
        ):
            return commit
    return None


def _up_to(proposal: Proposal, edge: Span, good: str, why: str) -> Conclusion:
    """Give the range from the bad side to a commit further away on the good side."""
    graph = proposal.graph
    span = Span.between(good, edge.bad, find_fix=edge.find_fix)
    inside = graph.ancestors(graph.index[span.newer]) & ~graph.ancestors(graph.index[span.older])
    suspects = [graph.names[n] for n in range(graph.first, len(graph)) if inside[n]]
    verdicts = {
        commit: "skip" if commit in suspects and commit != span.newer else verdict
        for commit, verdict in proposal.conclusion.verdicts.items()
    }
    stretch = proposal.widened(suspects, f"{why}. The change is somewhere in this stretch")
    return replace(stretch, bounds=(span.newer, span.older), verdicts=verdicts | {good: "good"})
