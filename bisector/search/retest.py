"""Decide whether one side has the fault, outside a search.

A side is whatever can be probed: a commit, a revert, a workaround or a smaller kernel. The caller
passes a function that runs it once, so there is no I/O here.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from bisector.errors import CannotError
from bisector.model import BAD_IF, Kind, Observation, Symptom, Verdict
from bisector.search.matching import FailurePattern, learn_pattern, similar
from bisector.search.metrics import RunOnce, place_between
from bisector.search.tally import runs_to_rule_out

_STEADY_SAMPLE = 6
"""A bad side that fails this many times in a row is taken to fail always."""
_USUAL_SAMPLE = 12
"""The runs that give a rough rate for a fault that comes and goes."""
_LARGEST_SAMPLE = 60
"""The runs that are spent waiting for a rare fault to come twice."""
_SAMPLE_SECONDS = 20.0
"""After this long, a smaller sample will do."""


def verdict_of(symptom: Symptom, *, has_bad_if: bool = False) -> Verdict:
    """Judge one run while no symptom is known. With a `bad-if`, no other failure counts."""
    if symptom.passed:
        return "good"
    if symptom.kind in (Kind.BUILD_FAILED, Kind.CANNOT_TELL):
        return "skip"
    return "skip" if has_bad_if and symptom.signature != BAD_IF else "bad"


def wait_for_failure(
    side: RunOnce,
    known: Iterable[Observation],
    most_runs: int,
    *,
    most_seconds: float = inf,
    has_bad_if: bool = False,
) -> list[Observation]:
    """Add to a side's `known` runs until one is bad, so that a flaky fault can show itself."""
    runs = list(known)
    while len(runs) < most_runs and sum(run.seconds for run in runs) < most_seconds:
        if any(verdict_of(run.symptom, has_bad_if=has_bad_if) == "bad" for run in runs):
            break
        runs.append(side())
    return runs


@dataclass(frozen=True)
class Retested:
    """What the runs of one side showed."""

    has_fault: bool | None
    """None if something else went wrong, and hid the answer."""
    runs: tuple[Observation, ...]
    example: Observation
    """The run that says so."""


@dataclass(frozen=True)
class Retest:
    """A test for a fault that the side `bad` is known to have."""

    symptom: Symptom
    bad: RunOnce
    confidence: float
    good: RunOnce | None = None
    better: str | None = None
    """Which way the probe's metric is better. A slowdown needs this and `good`."""
    unrelated: tuple[Symptom, ...] = ()
    """Failures that are known to be something else."""
    failed_before: tuple[int, int] | None = None
    """How many of how many runs of `bad` failed just now. Without this, it is run to find out."""

    def test(self, side: RunOnce) -> Retested:
        """Run a side until it shows the fault, or has passed often enough to rule it out.

        Raises CannotError if the bad side no longer fails, since a pass then means nothing.
        """
        if self.symptom.kind is Kind.SLOW and self.good and self.better:
            return self._compare_levels(self.good, side, self.better)
        if self.symptom.kind is Kind.BUILD_FAILED:
            return self._test_build(side())
        unrelated = {symptom.signature for symptom in self.unrelated}
        passes: list[Observation] = []
        runs: list[Observation] = []
        # Twice the runs leave room for an unrelated failure that comes and goes.
        for _ in range(2 * self._passes_needed):
            run = side()
            runs.append(run)
            if self._shows(run):
                return Retested(True, tuple(runs), run)
            if run.symptom.passed:
                passes.append(run)
            elif run.symptom.kind is Kind.BUILD_FAILED or run.symptom.signature not in unrelated:
                break
            if len(passes) == self._passes_needed:
                return Retested(False, tuple(runs), passes[0])
        other_failure = next(run for run in reversed(runs) if not run.symptom.passed)
        return Retested(None, tuple(runs), other_failure)

    def shows_soon(self, side: RunOnce) -> bool:
        """Test with fewer runs, for a caller that loses little if the fault is missed."""
        runs = wait_for_failure(side, [], max(self.runs_to_show // 2, 1))
        return self._shows(runs[-1])

    @property
    def runs_to_show(self) -> int:
        """The number of runs in which the fault is sure to come: one, unless it is flaky."""
        if self.symptom.kind in (Kind.SLOW, Kind.BUILD_FAILED):
            return 1
        is_steady = self._passes_needed <= runs_to_rule_out(1, 1, self.confidence)
        return 1 if is_steady else self._passes_needed

    def _test_build(self, run: Observation) -> Retested:
        """One build settles it. Whatever the probe then does, the side has built."""
        if run.symptom.kind is not Kind.BUILD_FAILED:
            return Retested(False, (run,), run)
        return Retested(True if self._shows(run) else None, (run,), run)

    def _compare_levels(self, good: RunOnce, side: RunOnce, better: str) -> Retested:
        """Run the side in turns with the good and the bad one, to see whose level it has."""
        placement = place_between(good, side, self.bad, better)
        example = placement.unmeasured or placement.runs[-1]
        if placement.slow is None and not placement.unmeasured:
            between = Symptom(Kind.CANNOT_TELL, "its level is between the two")
            example = replace(example, symptom=between)
        return Retested(placement.slow, placement.runs or (example,), example)

    def _shows(self, run: Observation) -> bool:
        fault, seen = self.symptom.signature, run.symptom.signature
        unrelated = frozenset(symptom.signature for symptom in self.unrelated)
        if FailurePattern(fault, unrelated=unrelated).matches(seen):
            return True
        if not similar(fault, seen):
            return False
        # Only the message is in doubt, and it takes runs to learn whether that varies.
        at_bad = [fault, *(each.symptom.signature for each in self._sample)]
        return learn_pattern(fault, at_bad, unrelated).matches(seen)

    @cached_property
    def _passes_needed(self) -> int:
        """The number of passes that show the fault to be gone."""
        if self.failed_before:
            return runs_to_rule_out(*self.failed_before, self.confidence)
        failures, runs = sum(map(self._shows, self._sample)), len(self._sample)
        if not failures:
            raise CannotError(f"the bad side no longer shows the symptom, in {runs} runs")
        return runs_to_rule_out(failures, runs, self.confidence)

    @cached_property
    def _sample(self) -> list[Observation]:
        """Runs of the bad side, which show how often it fails and whether its message varies."""
        runs = [self.bad()]
        while not self._is_a_full_sample(runs):
            runs.append(self.bad())
        return runs

    def _is_a_full_sample(self, runs: list[Observation]) -> bool:
        failures = sum(similar(self.symptom.signature, run.symptom.signature) for run in runs)
        took_long = sum(run.seconds for run in runs) > _SAMPLE_SECONDS
        if len(runs) >= _LARGEST_SAMPLE:
            return True
        if failures == len(runs) and len(runs) >= _STEADY_SAMPLE:
            return True
        if failures >= 2:
            return took_long or len(runs) >= _USUAL_SAMPLE
        return failures == 0 and took_long and len(runs) >= _USUAL_SAMPLE
