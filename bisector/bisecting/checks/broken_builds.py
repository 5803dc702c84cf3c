"""A broken build says something about its commit only beside a control.

A download may fail, or a disk fill up. So the parent is built from nothing in the same minute, and
then the culprit once more. Failures that were not their commits' doing are forgotten.
"""

from bisector.bisecting.controls import failure_now, outage_now
from bisector.bisecting.proposal import Finding, Passed, Proposal, SearchOn
from bisector.model import Kind
from bisector.text import short

_MOST_CHANGED_ERRORS = 3
"""A message that differs at every build must not send the search on for ever."""


def broken_builds_have_a_control(proposal: Proposal) -> Finding:
    failed = [c for c, build in proposal.builds.items() if not build.built and not build.mark]
    if proposal.is_about(Kind.BUILD_FAILED) and proposal.edges():
        return _make_the_control(proposal, failed)
    # An old failure hides a commit, or is an end's. One build shows whether it still comes.
    rests_on = {*proposal.conclusion.bounds, *proposal.conclusion.candidates}
    in_the_way = [proposal.builds[commit] for commit in failed if commit in rests_on]
    sitting = proposal.tester.sitting
    if not in_the_way or any(build.observations[0].sitting == sitting for build in in_the_way):
        return None
    commit = in_the_way[0].commit
    if failure_now(proposal, commit):
        return None
    return _forget_the_others(proposal, commit, failed, "builds")


def _make_the_control(proposal: Proposal, failed: list[str]) -> Finding:
    good = [commit for commit in proposal.side("good") if not proposal.builds[commit].mark]
    if good and (outage := outage_now(proposal, good[0])):
        proposal.tester.forget_builds(failed)
        return outage
    for commit in proposal.side("bad"):
        if commit in failed and (finding := _fail_again(proposal, commit, failed)):
            return finding
    if not good:
        return None
    return Passed("The good side was built from nothing just before the bad side failed again.")


def _fail_again(proposal: Proposal, commit: str, failed: list[str]) -> SearchOn | None:
    failure = failure_now(proposal, commit)
    if failure is None:
        return _forget_the_others(proposal, commit, failed, "builds")
    if proposal.conclusion.shows(failure) or proposal.run.changed_errors == _MOST_CHANGED_ERRORS:
        return None
    proposal.run.changed_errors += 1
    return _forget_the_others(proposal, commit, failed, "fails in another way")


def _forget_the_others(proposal: Proposal, commit: str, failed: list[str], news: str) -> SearchOn:
    proposal.note(f"{short(commit)} {news} now, so the other failed builds are forgotten too")
    proposal.tester.forget_builds([other for other in failed if other != commit])
    return SearchOn()
