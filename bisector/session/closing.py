"""Make the closing check of a search, and drop what it shows to be untrustworthy."""

from collections.abc import Callable, Sequence

from bisector.model import BuildRuns, Event, Observation, Status
from bisector.search import Conclusion, Costs
from bisector.search.closing import ClosingCheck
from bisector.testing.observer import Observer
from bisector.text import counted

_MOST_DISAGREEMENTS = 4
"""A probe that contradicts its own runs this often keeps changing, and can prove nothing."""
_LEAST_RUNS = 3
"""A check gets its culprit, parent and culprit even if the budget has just run out."""


class BudgetSpent(Exception):
    """The budget ran out before the search had a conclusion that holds."""


class Closing:
    """The closing checks of one search."""

    def __init__(
        self, tester: Observer, classify: Callable[[Observation], Observation], better: str | None
    ) -> None:
        self._tester = tester
        self._space = tester.space
        self._classify = classify
        self._better = better
        self._disagreements: list[str] = []

    def holds_now(self, conclusion: Conclusion, evidence: list[BuildRuns], costs: Costs) -> bool:
        """Return False if the search has new evidence to look at. Raises BudgetSpent."""
        if conclusion.look_further:
            return True
        space = self._space

        def run(commit: str) -> Observation:
            if check.runs > _LEAST_RUNS and space.clock.out_of_time:
                raise BudgetSpent
            return self._classify(self._tester.observe(commit))

        check = ClosingCheck(conclusion, evidence, space.sitting, costs, run)
        if disagreement := check.make(self._better, self._harmful(conclusion)):
            self.distrust(disagreement.text, conclusion.bounds)
        elif check.runs:
            space.progress(Event("done", f"closing check: {counted(check.runs, 'run')}"))
        return not check.runs

    def _harmful(self, conclusion: Conclusion) -> set[str]:
        """List the commits of the ending that have taken the machine or the device down twice."""
        stored = self._tester.conditions.builds.stored({*conclusion.bounds, *conclusion.candidates})
        return {
            commit
            for commit, build in stored
            if not build.failure
            and self._space.journal.incidents(self._tester.reader.key(commit, build)) > 1
        }

    def distrust(self, why: str, bounds: Sequence[str] = ()) -> None:
        """Drop the stored runs. If that has not helped before, drop the bounds' builds too."""
        self._space.note(f"{why}; the stored runs are dropped, and the search goes on")
        self._tester.forget_runs()
        if self._disagreements:
            for _, build in list(self._tester.conditions.builds.stored(bounds)):
                self._space.builder.forget(build)
        self._disagreements.append(why)

    def giving_up(self) -> Conclusion | None:
        """Give the ending for a probe that keeps contradicting itself."""
        if len(self._disagreements) < _MOST_DISAGREEMENTS:
            return None
        reason = f"the probe's outcome keeps changing with time: {self._disagreements[-1]}"
        return Conclusion(Status.INCONCLUSIVE, reason=reason)

    @property
    def notes(self) -> list[str]:
        return [
            f"Stored runs were dropped and made again, since {why}. The probe or the machine had "
            "changed."
            for why in self._disagreements[:1]
        ]
