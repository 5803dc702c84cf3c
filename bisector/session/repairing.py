"""Decide when a search repairs a commit, and see that no repair decides its answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bisector.building.builds import Builds
from bisector.building.repairs import already_has
from bisector.history import Clone
from bisector.model import BuildRuns, Kind, Status
from bisector.repairs.repairer import Repairer
from bisector.search import Conclusion, Graph, Test
from bisector.search.forecast import Forecast
from bisector.testing.conditions import Question
from bisector.text import short
from bisector.workspace.workspace import Workspace

_FAILED_IN_THE_WAY = 3
"""With so many failed builds in the remaining range, the search has not got round them."""
_MOST_TRIED_BETWEEN = 4
"""So many commits between the ends are given a repair, at most."""


class Repairing:
    """Watches one search for failed builds that are in its way."""

    def __init__(self, space: Workspace, question: Question) -> None:
        self._question = question
        self._builds = question.conditions.builds
        self._repairer = Repairer(space, self._builds)
        self._tried: set[str] = set()
        self._tried_edges: set[tuple[str, ...]] = set()

    def repairs_something(
        self,
        step: Test | Conclusion,
        evidence: Sequence[BuildRuns],
        forecast: Callable[[], Forecast],
    ) -> bool:
        """Repair a failed build that is in the way of this step. Return whether one was."""
        if not self._builds.may_repair:
            return False
        span = self._question.span
        working = {build.commit for build in evidence if build.built}
        failed = [b.commit for b in evidence if not b.mark and b.commit not in working]
        for end in (span.good, span.bad, *self._question.parents):
            if end in failed and self._try(end, None):
                if end == span.good and self._question.conditions.reference:
                    self._question.conditions.reference.forget()
                return True
        if span.bad in failed:  # The broken build is then the symptom.
            return False
        if isinstance(step, Conclusion):
            return self._repairs_a_candidate(step, failed)
        if len(failed) < _FAILED_IN_THE_WAY or len(self._tried) >= _MOST_TRIED_BETWEEN:
            return False
        outlook = forecast()
        in_the_way = [commit for commit in dict.fromkeys(failed) if outlook.matters(commit, False)]
        if len(in_the_way) < _FAILED_IN_THE_WAY or self._tried.intersection(in_the_way):
            return False
        return self._try(in_the_way[outlook.most_telling(in_the_way)], span.older)

    def needs_no_guess(self, conclusion: Conclusion) -> bool:
        """Where the bounds' repairs differ, drop those that were guessed and are not needed.

        Returns False if that has changed a build, so that the search has to look again.
        """
        builds = self._builds
        if len({builds.repairs_of(commit) for commit in conclusion.bounds}) <= 1:
            return True
        for commit in conclusion.bounds:
            if builds.repairs_of(commit) and self._repairer.builds_unrepaired(commit):
                return False
        return True

    def _repairs_a_candidate(self, conclusion: Conclusion, failed: list[str]) -> bool:
        """The search has found where the build starts and stops failing, so try those commits."""
        candidates = conclusion.candidates
        blocked = [commit for commit in candidates if commit in failed]
        if conclusion.status is not Status.RANGE or not blocked or candidates in self._tried_edges:
            return False
        self._tried_edges.add(candidates)
        edges = [blocked[0]] + [commit for commit in candidates[-1:] if commit not in failed]
        middle = blocked[len(blocked) // 2]
        return self._repairer.repair(middle, older_end=self._question.span.older, edges=edges)

    def _try(self, commit: str, older_end: str | None) -> bool:
        if commit in self._tried:
            return False
        self._tried.add(commit)
        return self._repairer.repair(commit, older_end=older_end)


def check_repairs(builds: Builds, graph: Graph, conclusion: Conclusion) -> Conclusion:
    """Widen the answer if its two sides differ in a repair, since that may be the cause."""
    clone = builds.history
    if not conclusion.status.names_commits or not isinstance(clone, Clone):
        return conclusion
    if conclusion.symptom and conclusion.symptom.kind is Kind.BUILD_FAILED:
        return conclusion
    applied = {commit: builds.repairs_of(commit) for commit in conclusion.bounds}
    suspects = {
        repair.commit: None
        for repairs in applied.values()
        for repair in repairs
        for commit, own in applied.items()
        if repair not in own and not already_has(clone, commit, repair)
    }
    if not suspects:
        return conclusion
    # The commits up to a fix, or since a reverted one, cannot be tested without the repair either.
    inside = [graph.index[c] for c in (*conclusion.candidates, *suspects) if c in graph.index]
    oldest, newest = min(inside), max(inside)
    behind = graph.ancestors(newest)
    between = [n for n in range(oldest, newest) if behind[n] and graph.ancestors(n)[oldest]]
    candidates = [graph.names[n] for n in sorted({*inside, *between})]
    reason = (
        f"with repairs, the change is at {short(conclusion.candidates[0])}; but only one side "
        f"of it has the repair from {', '.join(map(short, suspects))}, which may be the cause"
    )
    everything = tuple(dict.fromkeys([*candidates, *suspects]))
    return replace(conclusion, status=Status.RANGE, candidates=everything, reason=reason)
