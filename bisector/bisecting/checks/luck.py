"""Where a symptom comes and goes, or is a small step, the two sides differ by more than luck.

The search starts from the user's word that the ends differ, and it leaves out the runs that
another failure hid. This check counts every run, and takes nobody's word.
"""

from collections.abc import Iterable
from functools import partial

from bisector.bisecting.proposal import Finding, Passed, Proposal, SearchOn
from bisector.model import BuildRuns, Kind, Observation, Verdict
from bisector.search.metrics import is_still_worse
from bisector.search.tally import by_chance
from bisector.span import Span

# Luck has to be less likely than this: for the runs of the two sides, and for those of all builds.
_LUCK_OF_THE_TWO = 0.04
_LUCK_OF_ALL = 0.01
_MOST_RUNS = 600
_GROWTH = 1 / 4
"""The runs grow by this share before the search looks at them again."""
_WIDEST_SURE_INTERVAL = 1 / 3
"""A step is beyond luck if its interval is narrower than this share of it."""


def difference_is_not_luck(proposal: Proposal) -> Finding:
    if proposal.is_about(Kind.BUILD_FAILED):
        return None
    compare = _measure_afresh if proposal.is_about(Kind.SLOW) else _compare
    finding = None
    for edge in proposal.edges():
        finding = compare(proposal, edge)
        if finding and not isinstance(finding, Passed):
            break
    return finding


def _measure_afresh(proposal: Proposal, edge: Span) -> Finding:
    """Two ends are run until they differ, which noise can bring about. New runs must agree.

    A step between other commits has had its second test, since the ends differed first.
    """
    tester, change = proposal.tester, proposal.conclusion.change
    better = tester.settings.better
    if change is None or better is None or edge != proposal.span:
        return None
    if change.high - change.low < _WIDEST_SURE_INTERVAL * abs(change.size):
        return None
    runs: dict[str, list[Observation]] = {edge.good: [], edge.bad: []}

    def run(commit: str) -> Observation:
        proposal.require_time()
        runs[commit].append(tester.run(commit))
        return runs[commit][-1]

    good, bad = partial(run, edge.good), partial(run, edge.bad)
    if is_still_worse(good, bad, list(runs.values()), better, change.size):
        return Passed("It is not luck: a second set of runs showed the step again.")
    return SearchOn()


def _compare(proposal: Proposal, edge: Span) -> Finding:
    good, bad = proposal.builds[edge.good], proposal.builds[edge.bad]
    if any(side.mark or side.harmful or not side.built for side in (good, bad)):
        return None
    failures, runs = _count(proposal, [bad])
    good_failures, good_runs = _count(proposal, [good])
    if failures == runs and not good_failures and not _comes_and_goes(proposal):
        return None
    seen = (
        f"the bad side showed the symptom in {failures} of {runs} runs, and the good side in "
        f"{good_failures} of {good_runs}"
    )
    of_all_builds = (
        *_count(proposal, _with_verdict(proposal, "bad")),
        *_count(proposal, _with_verdict(proposal, "good")),
    )
    luck = by_chance(failures, runs, good_failures, good_runs)
    if luck < _LUCK_OF_THE_TWO and by_chance(*of_all_builds) < _LUCK_OF_ALL:
        return Passed(f"It is not luck: {seen}.")
    if runs + good_runs >= _MOST_RUNS:
        return proposal.withdrawn(f"{seen}, which may be luck")
    for _ in range(1 + int(min(runs, good_runs) * _GROWTH)):
        proposal.require_time()
        proposal.tester.run(edge.good if good_runs < 2 * runs else edge.bad)
    return SearchOn()


def _comes_and_goes(proposal: Proposal) -> bool:
    """Say whether any commit has shown the symptom in only some of its runs."""
    outcomes = {
        (build.commit, proposal.conclusion.shows(run.symptom))
        for build in proposal.run.evidence()
        for run in build.observations
    }
    return len(outcomes) > len({commit for commit, _ in outcomes})


def _with_verdict(proposal: Proposal, verdict: Verdict) -> Iterable[BuildRuns]:
    """Give one build for each set of installed files, so that every run counts once."""
    verdicts = proposal.conclusion.verdicts
    builds = (build for commit, build in proposal.builds.items() if verdicts.get(commit) == verdict)
    return {build.key: build for build in builds if build.built and not build.mark}.values()


def _count(proposal: Proposal, builds: Iterable[BuildRuns]) -> tuple[int, int]:
    runs = [run for build in builds for run in build.observations]
    return sum(proposal.conclusion.shows(run.symptom) for run in runs), len(runs)
