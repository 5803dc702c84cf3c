"""The one loop: ask the search for a test, make that test, and go round again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import log2
from textwrap import shorten

from bisector.bisecting.repairing import Repairing
from bisector.bisecting.tester import Tester
from bisector.model import BuildRuns, Event, Kind, Status
from bisector.search import Conclusion, Costs, Graph, Search, Test
from bisector.text import short

_RUNS_FOR_A_BUILD = 3
"""For the estimate of the time left, which also counts two builds to confirm the answer."""
_LIKELY = 20
"""The odds that a commit which the question calls likely is the culprit."""
_MOST_DISAGREEMENTS = 4
"""A probe that contradicts its own runs this often keeps changing, and can prove nothing."""


class BudgetSpent(Exception):
    """The budget ran out before there was an answer."""


class SearchRun:
    """One search for the answer to one question."""

    def __init__(self, tester: Tester, graph: Graph) -> None:
        self.tester = tester
        self.graph = graph
        self._guide = tester.guide(graph)
        self._search = Search(graph, tester.settings, self._guide.picker)
        likely = graph.index.keys() & tester.question.likely
        self._search.weigh(dict.fromkeys(likely, _LIKELY * len(graph)))
        self._repairing = Repairing(tester)
        self._disagreements: list[str] = []
        self.looked_at: set[str] = set()
        """The commits that a check has chosen to test, and is not to choose again."""
        self.changed_errors = 0
        """How often a broken build has failed in another way when a check made it again."""

    def begin(self) -> None:
        self._guide.begin()

    def evidence(self) -> list[BuildRuns]:
        return [build for build in self.tester.evidence() if build.commit in self.graph.index]

    def propose(self) -> Conclusion:
        """Test until the search has a conclusion. Raises BudgetSpent and OutdatedRuns."""
        if len(self._disagreements) >= _MOST_DISAGREEMENTS:
            reason = f"the probe's outcome keeps changing with time: {self._disagreements[-1]}"
            return Conclusion(Status.INCONCLUSIVE, reason=reason)
        while True:
            evidence, costs = self._look()
            step = self._guide.next(self._search, evidence, costs)
            forecast = partial(self._search.forecast, evidence, costs)
            if self._repairing.repairs_something(step, evidence, forecast):
                continue
            if isinstance(step, Conclusion):
                return step
            if self.tester.out_of_time:
                raise BudgetSpent
            if test := self._guide.instead_of(step, self._search, evidence, costs):
                self._make(test, costs, step.remaining or len(self.graph) - self.graph.first)

    def so_far(self, reason: str) -> Conclusion:
        """Say what the stored runs establish, with no new run. That is never a culprit."""
        return self._search.stop(*self._look(), reason)

    def distrust(self, why: str, bounds: Sequence[str] = ()) -> None:
        """Drop the stored runs. If that has not helped before, drop the bounds' builds too."""
        text = f"{why}; the stored runs are dropped, and the search goes on"
        self.tester.tell(Event("note", text))
        self.tester.forget_runs()
        if self._disagreements:
            self.tester.forget_builds(bounds)
        self._disagreements.append(why)

    def finish(self, conclusion: Conclusion) -> Conclusion:
        """End the search, and add its notes."""
        notes = self._guide.finish(conclusion)
        if self._disagreements:
            notes.append(
                f"Stored runs were dropped and made again, since {self._disagreements[0]}. The "
                "probe or the machine had changed."
            )
        return replace(conclusion, notes=(*conclusion.notes, *notes))

    def _look(self) -> tuple[list[BuildRuns], Costs]:
        evidence = self.evidence()
        self._search.count_as_one(self._guide.same_faults(evidence))
        return evidence, self.tester.costs(evidence)

    def _make(self, test: Test, costs: Costs, remaining: int) -> None:
        tester = self.tester
        builds = round(log2(remaining)) + 2
        seconds = builds * (costs.build + _RUNS_FOR_A_BUILD * costs.run)
        tester.tell(Event("doing", test.why, remaining, seconds, builds_left=builds))
        outcomes: Counter[str] = Counter()
        for place, commit in enumerate(test.commits):
            run = tester.run(commit, clean=test.clean and place == 0)
            if commit == test.commits[0]:
                metric = "" if run.metric is None else f" {run.metric:.4g}"
                outcomes[f"{run.symptom}{metric}"] += 1
            if (test.until_failure and not run.symptom.passed) or tester.out_of_time:
                break
        seen = ", ".join(_times(text, count) for text, count in outcomes.items())
        if run.symptom.kind is not Kind.BUILD_FAILED:
            tester.tell(Event("done", f"{short(test.commits[0])} {seen}", remaining))


def _times(outcome: str, count: int) -> str:
    text = shorten(outcome, 160, placeholder=" ...")
    return f"{text} x{count}" if count > 1 else text
