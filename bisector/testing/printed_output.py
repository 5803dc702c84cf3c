"""Notice a reporter's program that passes at both ends, and prints something else at each."""

from collections.abc import Sequence

from bisector.model import BuildRuns, Kind, Status, Symptom, best_builds
from bisector.probing.programs import STEADY_RUNS, printed_difference
from bisector.recipe import Probe
from bisector.search import Conclusion, Test
from bisector.span import Span


class OutputComparison:
    """Ends the search early, so that it can be made again with that difference as the symptom."""

    def __init__(self, probe: Probe, span: Span, sitting: str, repeat: int) -> None:
        self._span = span
        self._sitting = sitting
        self._applies = probe.goes_by_what_it_prints and repeat == 1

    def next(self, evidence: Sequence[BuildRuns]) -> Test | Conclusion | None:
        """Give the next run that the comparison needs, its ending, or None to search as usual."""
        span = self._span
        runs = {commit: build.observations for commit, build in best_builds(evidence).items()}
        good, bad = runs.get(span.good, ()), runs.get(span.bad, ())
        if not (self._applies and good and bad):
            return None
        difference = printed_difference(good, bad)
        if difference is None or not all(run.symptom.passed for run in (*good, *bad)):
            self._applies = False
            return None
        for commit, made in ((span.bad, bad), (span.good, good)):
            if sum(run.sitting == self._sitting for run in made) < STEADY_RUNS:
                return Test((commit,), "comparing what the ends print")
        return Conclusion(
            Status.INCONCLUSIVE,
            Symptom(Kind.PASS),
            reason=f"both ends exit with 0, but at the bad end {difference}",
            bounds=(span.good, span.bad),
            verdicts={span.good: "good", span.bad: "good"},
            patterns=difference.patterns,
        )
