"""No shortcut sees less than halving would.

A fault may have been mended, and have come back later. Halving notices that if the fault is gone
for most of the range. A search that jumped to its answer has not looked there, so it looks now.
"""

from itertools import pairwise
from math import log2

from bisector.bisecting.checks.undone import search_from
from bisector.bisecting.controls import (
    failure_now,
    good_side_passes_now,
    outage_now,
    require_the_fault_again,
)
from bisector.bisecting.proposal import Finding, Passed, Proposal, SearchOn
from bisector.bisecting.question import GoodEnd
from bisector.model import BuildRuns, Kind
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
    for place in _fewest_that_split(known, len(line) - 1, _allowed(proposal)):
        # The answer rests on this commit too, so no stale build, luck or outage may be its cause.
        build = proposal.builds[line[place]]
        if not build.built or build.harmful:
            continue
        for confirm in (_rebuild_if_stale, _rule_out_luck, _repeat_the_failure):
            if finding := confirm(proposal, build):
                return finding
    do_not_build = [c for c in tried if c in proposal.builds and not proposal.builds[c].built]
    if is_too_long and do_not_build and (finding := _rule_out_an_outage(proposal, do_not_build)):
        return finding
    text = (
        "Between it and the newer end, the longest stretch without a verdict has "
        f"{counted(len(longest), 'commit')}. No tested commit there is without its change."
    )
    if is_too_long:
        text += " Those tried in that stretch give no verdict, so the change may come and go there."
    return Passed(text, is_news=is_too_long and len(longest) > _MOST_WITHOUT_A_VERDICT)


def _rule_out_an_outage(proposal: Proposal, do_not_build: list[str]) -> Finding:
    """The failed builds count if the good side builds now, and one of them then fails again."""
    good = proposal.edges()[0].good
    if not proposal.builds[good].built:
        return None
    outage = outage_now(proposal, good)
    if outage is None and failure_now(proposal, do_not_build[0]):
        return None
    proposal.tester.forget_builds(do_not_build if outage else do_not_build[1:])
    proposal.run.looked_at.difference_update(do_not_build)
    return outage or SearchOn()


def _fewest_that_split(known: list[int], end: int, allowed: float) -> list[int]:
    """Choose the known places that are needed to keep each stretch short enough."""
    chosen = [0]
    for place, following in pairwise([*known, end]):
        if following - chosen[-1] - 1 > allowed:
            chosen.append(place)
    return chosen[1:]


def _rebuild_if_stale(proposal: Proposal, build: BuildRuns) -> Finding:
    if not _may_be_stale(proposal, build):
        return None
    commit = build.commit
    proposal.require_time()
    proposal.note(f"{short(commit)} may have kept its outcome from another build; building it")
    proposal.tester.run(commit, clean=True)
    return search_from(proposal, commit, proposal.has_fault(commit)) or SearchOn()


def _rule_out_luck(proposal: Proposal, build: BuildRuns) -> Finding:
    """One failure may be the good side's noise, and a few passes a flaky fault's luck."""
    if proposal.is_about(Kind.SLOW) or proposal.is_about(Kind.BUILD_FAILED):
        return None
    has_fault = proposal.fails_as_often_as_the_bad_side(build.commit)
    return search_from(proposal, build.commit, has_fault)


def _repeat_the_failure(proposal: Proposal, build: BuildRuns) -> SearchOn | None:
    """A steady failure counts if it comes again after some build has passed."""
    shows = proposal.conclusion.shows
    failures = [run for run in build.observations if shows(run.symptom)]
    at_bad = proposal.builds[proposal.side("bad")[0]].observations
    is_steady = len(failures) == len(build.observations) or all(shows(r.symptom) for r in at_bad)
    if proposal.span.find_fix or proposal.is_about(Kind.SLOW) or not (failures and is_steady):
        return None
    runs = (run for other in proposal.builds.values() for run in other.observations)
    has_a_control = any(run.symptom.passed and run.time > failures[0].time for run in runs)
    if not has_a_control and not good_side_passes_now(proposal):
        return SearchOn()
    require_the_fault_again(proposal, build.commit)
    return None


def _may_be_stale(proposal: Proposal, build: BuildRuns) -> bool:
    """A build system that misses a change misses it in all builds since the last clean one.

    So an incremental build is believed if one of those builds behaves as the older end does.
    """
    as_older = "bad" if proposal.span.find_fix else "good"
    origins = {
        other.origin
        for commit, other in proposal.builds.items()
        if other.built and proposal.conclusion.verdicts.get(commit) == as_older
    }
    return not build.clean and not (build.origin and build.origin in origins)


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
    if not now or fails == proposal.span.find_fix:
        return False
    return fails or not proposal.passes_are_void(commit)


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
