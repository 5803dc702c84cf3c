"""Decide when a search repairs a commit that does not build."""

from collections.abc import Callable, Sequence

from bisector.bisecting.tester import Tester
from bisector.model import BuildRuns, Status
from bisector.search import Conclusion, Test
from bisector.search.forecast import Forecast

_FAILED_IN_THE_WAY = 3
"""With so many failed builds in the remaining range, the search has not got round them."""
_MOST_TRIED_BETWEEN = 4
"""So many commits between the ends are given a repair, at most."""


class Repairing:
    """Watches one search for failed builds that are in its way."""

    def __init__(self, tester: Tester) -> None:
        self._question = tester.question
        self._repairs = tester.repairs
        self._tried: set[str] = set()
        self._tried_edges: set[tuple[str, ...]] = set()

    def repairs_something(
        self,
        step: Test | Conclusion,
        evidence: Sequence[BuildRuns],
        forecast: Callable[[], Forecast],
    ) -> bool:
        """Repair a failed build that is in the way of this step. Return whether one was."""
        if not self._repairs.allowed:
            return False
        span = self._question.span
        working = {build.commit for build in evidence if build.built}
        failed = [b.commit for b in evidence if not b.mark and b.commit not in working]
        for end in (span.good, span.bad, *self._question.parents):
            if end in failed and self._try(end, None):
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

    def _repairs_a_candidate(self, conclusion: Conclusion, failed: list[str]) -> bool:
        """The search has found where the build starts and stops failing, so try those commits."""
        candidates = conclusion.candidates
        blocked = [commit for commit in candidates if commit in failed]
        if conclusion.status is not Status.RANGE or not blocked or candidates in self._tried_edges:
            return False
        self._tried_edges.add(candidates)
        edges = [blocked[0]] + [commit for commit in candidates[-1:] if commit not in failed]
        middle = blocked[len(blocked) // 2]
        return self._repairs.repair(middle, self._question.span.older, edges)

    def _try(self, commit: str, older_end: str | None) -> bool:
        if commit in self._tried:
            return False
        self._tried.add(commit)
        return self._repairs.repair(commit, older_end)
