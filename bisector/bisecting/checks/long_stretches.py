"""No shortcut sees less than halving would.

A fault may have been mended, and have come back later. Halving notices that if the fault is gone
for most of the range. A search that jumped to its answer has not looked there, so it looks now.
"""

from itertools import pairwise
from math import log2

from bisector.bisecting.checks.broken_builds import outage_now
from bisector.bisecting.checks.undone import search_from
from bisector.bisecting.proposal import Finding, Passed, Proposal, SearchOn
from bisector.bisecting.question import GoodEnd
from bisector.bisecting.tester import OutdatedRuns
from bisector.model import Kind
from bisector.text import counted, short

_LONGEST_SHARE = 0.6
"""Halving leaves half of the range untested. The search halves a little off centre, on purpose."""
_LONGEST_SHARE_AFTER_A_JUMP = 1 / 3
"""A search that has saved builds spends some of them on a closer look."""
_MOST_WITHOUT_A_VERDICT = 3
"""A stretch is left once so many of its commits have given no verdict."""


def no_long_stretch_is_untested(proposal: Proposal) -> Finding:
    if not proposal.edges() or proposal.tester.question.parents:
        return None
    line = line_to_the_newer_end(proposal)
    if len(line) <= 2:
        return None
    known = [n for n in range(1, len(line) - 1) if _has_the_change(proposal, line[n])]
    stretches = (line[start + 1 : end] for start, end in pairwise([0, *known, len(line) - 1]))
    longest = max(stretches, key=len)
    tried = [commit for commit in longest if commit in proposal.run.looked_at]
    is_too_long = len(longest) > _allowed(proposal)
    if is_too_long and len(tried) < min(len(longest), _MOST_WITHOUT_A_VERDICT):
        later = _best_to_test(proposal, longest, tried)
        proposal.run.looked_at.add(later)
        return search_from(proposal, later, proposal.has_fault(later)) or SearchOn()
    if known and len(line) - 2 > _allowed(proposal):
        middle = min(known, key=lambda n: abs(2 * n - len(line)))
        _require_that_it_still_fails(proposal, line[middle])
    good = proposal.edges()[0].good
    do_not_build = [c for c in tried if c in proposal.builds and not proposal.builds[c].built]
    needs_a_control = is_too_long and do_not_build and proposal.builds[good].built
    if needs_a_control and (outage := outage_now(proposal, good)):
        proposal.tester.forget_builds(do_not_build)
        return outage
    return Passed(
        "Between it and the newer end, the longest stretch without a verdict has "
        f"{counted(len(longest), 'commit')}. No tested commit there is without its change."
    )


def _require_that_it_still_fails(proposal: Proposal, commit: str) -> None:
    """The commit that splits a long stretch may have failed in an outage, which is over now."""
    build = proposal.builds[commit]
    is_a_run = build.built and not (build.mark or build.harmful or proposal.is_about(Kind.SLOW))
    is_steady = all(proposal.conclusion.shows(run.symptom) for run in build.observations)
    if is_a_run and is_steady and proposal.has_fault(commit) is False:
        raise OutdatedRuns(f"{short(commit)} failed, and passes now")


def line_to_the_newer_end(proposal: Proposal) -> list[str]:
    """List a line of descent from the first commit that has the change, by first parents."""
    graph = proposal.graph
    start = graph.index[proposal.edges()[0].newer]
    has_it = {start}
    for n in range(start + 1, len(graph)):
        if not has_it.isdisjoint(graph.parents(n)):
            has_it.add(n)
    line = [graph.new]
    while line[-1] != start:
        line.append(next(parent for parent in graph.parents(line[-1]) if parent in has_it))
    return [graph.names[n] for n in reversed(line)]


def _has_the_change(proposal: Proposal, commit: str) -> bool:
    """Go by what a commit was seen to do, here and now. The search also infers verdicts."""
    build, conclusion = proposal.builds.get(commit), proposal.conclusion
    if build is None or build.imported or conclusion.verdicts.get(commit, "skip") == "skip":
        return False
    if build.mark or build.harmful or proposal.is_about(Kind.SLOW):
        return True
    now = [
        run
        for run in build.observations
        if run.sitting == proposal.tester.sitting or not build.built
    ]
    fails = any(conclusion.shows(run.symptom) for run in now)
    return bool(now) and fails != proposal.span.find_fix


def _allowed(proposal: Proposal) -> float:
    """Give the length of the longest stretch that may stay untested."""
    graph = proposal.graph
    size = len(graph) - graph.first
    main_line, commit = 0, graph.new
    while commit >= graph.first and graph.parents(commit):
        main_line, commit = main_line + 1, graph.parents(commit)[0]
    tested = sum(bool(build.observations) and not build.mark for build in proposal.builds.values())
    has_guessed = proposal.tester.question.good_end is not GoodEnd.TRUSTED
    has_jumped = has_guessed or tested - 2 < log2(size) - 2
    return main_line * (_LONGEST_SHARE_AFTER_A_JUMP if has_jumped else _LONGEST_SHARE)


def _best_to_test(proposal: Proposal, stretch: list[str], tried: list[str]) -> str:
    """Choose the built commit nearest to the middle, or else the middle of the widest gap."""
    for n in sorted(range(len(stretch)), key=lambda n: abs(2 * n - len(stretch))):
        build = proposal.builds.get(stretch[n])
        is_hidden = proposal.conclusion.verdicts.get(stretch[n]) == "skip"
        if build and build.built and not (is_hidden or build.imported or stretch[n] in tried):
            return stretch[n]
    places = [-1, *map(stretch.index, tried), len(stretch)]
    start, end = max(pairwise(places), key=lambda gap: gap[1] - gap[0])
    return stretch[(start + end) // 2]
