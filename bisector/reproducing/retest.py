"""Test one more commit for the fault that a finished search found."""

from collections.abc import Callable
from functools import cached_property, partial

from bisector.model import Kind, Observation, Symptom
from bisector.result import Result
from bisector.search.matching import VARIED_MESSAGES, FailurePattern, learn_pattern, similar
from bisector.search.metrics import place_between
from bisector.search.tally import runs_to_rule_out


class Retest:
    """A test for the fault of `result`, which must have a symptom and a bad edge."""

    def __init__(
        self,
        result: Result,
        observe: Callable[[str], Observation],
        *,
        confidence: float,
        better: str | None,
    ) -> None:
        """`observe` runs the probe once on a commit. `better` is the direction of its metric."""
        bad = result.edge("bad")
        assert bad and result.symptom
        self._result = result
        self._observe = observe
        self._better = better
        self._signature = result.symptom.signature
        self._bad = bad.commit.hash
        self._enough = runs_to_rule_out(bad.failures, bad.runs, confidence)

    def has_fault(self, commit: str) -> tuple[bool | None, tuple[Observation, ...]]:
        """Return whether the commit has the fault, and its runs. None means that it is hidden."""
        good = self._result.edge("good")
        if self._result.change and self._better and good:
            placement = place_between(
                partial(self._observe, good.commit.hash),
                partial(self._observe, commit),
                partial(self._observe, self._bad),
                self._better,
            )
            return placement.slow, placement.runs
        runs = []
        for _ in range(self._enough):
            run = self._observe(commit)
            runs.append(run)
            if self._is_the_fault(run.symptom):
                return True, tuple(runs)
            if run.symptom.kind is Kind.BUILD_FAILED:
                break
        if any(run.symptom.passed for run in runs):
            return False, tuple(runs)
        return None, tuple(runs)

    def _is_the_fault(self, symptom: Symptom) -> bool:
        # Learning the pattern takes runs, so it waits until only the message is in doubt.
        if FailurePattern(self._signature).matches(symptom.signature):
            return True
        if not similar(self._signature, symptom.signature):
            return False
        return self._pattern.matches(symptom.signature)

    @cached_property
    def _pattern(self) -> FailurePattern:
        """Run the bad edge until it has failed a few times, to see whether its message varies."""
        failures = [self._signature]
        for _ in range(VARIED_MESSAGES * self._enough):
            signature = self._observe(self._bad).symptom.signature
            if similar(self._signature, signature):
                failures.append(signature)
            if len(failures) > VARIED_MESSAGES:
                break
        unrelated = [other.symptom.signature for other in self._result.other_failures]
        return learn_pattern(self._signature, failures, unrelated)
