"""Count each build's runs as showing the symptom, passing, or hiding the answer."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, comb, log

from bisector.model import BuildRuns, Kind, Signature, Symptom
from bisector.search.matching import FailurePattern

PASS = Signature(Kind.PASS)

_PASSES_FOR_A_STEADY_FAULT = 3
"""A fault that came on every run is gone after this many passes. One alone might be luck."""
_RATE_DISCOUNT = 0.7
"""A fault's true rate may be lower than it looked, so we plan for this share of it."""
_MOST_PASSES = 300
"""The limit on what a very rare fault may cost."""
_MOST_RUNS_WITHOUT_A_VERDICT = 40
"""After so many in a row, the failure that hides the answer is taken to come on every run."""


@dataclass(frozen=True)
class Fault:
    """What is being searched for."""

    example: Symptom
    pattern: FailurePattern | None = None
    """Which runs show it. No single run shows a slowdown, so that has none."""
    accepted: frozenset[Signature] = frozenset()
    """The good end's own failures, counted as passes for want of a real one."""

    def matches(self, signature: Signature) -> bool:
        return self.pattern is not None and self.pattern.matches(signature)

    def shows(self, symptom: Symptom) -> bool:
        return self.matches(symptom.signature)

    def is_hidden_by(self, signature: Signature) -> bool:
        return not (signature == PASS or signature in self.accepted or self.matches(signature))


@dataclass(frozen=True)
class Tally:
    """One build's runs, seen with one fault in mind."""

    evidence: BuildRuns
    failures: int
    passes: int
    masked: int
    certain: bool = False
    """The build itself settles the matter, and no further run can add to it."""
    gives_no_more: bool = False
    """Another failure has hidden the answer in so many of the last runs that more are no use."""

    @property
    def is_worth_running(self) -> bool:
        return not (self.certain or self.gives_no_more)

    @property
    def runs(self) -> int:
        """The number of runs that say something about the fault."""
        return self.failures + self.passes

    @property
    def hidden(self) -> bool:
        return self.masked > 0 and self.runs == 0

    @property
    def rate(self) -> float:
        return self.failures / max(self.runs, 1)


class Counts:
    """A cache of how often each build gave each outcome, so a step counts only what is new."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[Signature]] = {}

    def of(self, evidence: BuildRuns) -> Counter[Signature]:
        counts = self._counts.setdefault(evidence.key, Counter())
        counts.update(run.symptom.signature for run in evidence.observations[counts.total() :])
        return counts

    def tally(self, evidence: BuildRuns, fault: Fault) -> Tally:
        if evidence.mark:
            marks = Counter([evidence.mark])
            return Tally(evidence, marks["bad"], marks["good"], marks["skip"], certain=True)
        failures = passes = masked = 0
        for signature, count in self.of(evidence).items():
            if fault.matches(signature):
                failures += count
            elif fault.is_hidden_by(signature):
                masked += count
            else:
                passes += count
        if evidence.built and fault.example.kind is Kind.BUILD_FAILED:
            return Tally(evidence, 0, failures + passes + masked, 0, certain=True)
        last_runs = evidence.observations[-_MOST_RUNS_WITHOUT_A_VERDICT:]
        gives_no_more = masked >= _MOST_RUNS_WITHOUT_A_VERDICT and all(
            fault.is_hidden_by(run.symptom.signature) for run in last_runs
        )
        return Tally(evidence, failures, passes, masked, not evidence.built, gives_no_more)


def distinct(tallies: Iterable[Tally]) -> list[Tally]:
    """Keep one tally for each set of installed files, so that every run counts once."""
    return list({tally.evidence.key: tally for tally in tallies}.values())


def runs_to_rule_out(failures: int, runs: int, confidence: float) -> int:
    """Return how many passes show that a fault is gone, given how often it came before."""
    if failures == runs:
        return _PASSES_FOR_A_STEADY_FAULT
    rate = _RATE_DISCOUNT * max(failures, 1) / runs
    return min(ceil(log(1 - confidence) / log(1 - rate)), _MOST_PASSES)


def by_chance(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """Return the chance that the first fails this much more at equal rates, by Fisher's test."""
    total = failures + other_failures
    ways = sum(
        comb(runs, k) * comb(other_runs, total - k) for k in range(failures, min(runs, total) + 1)
    )
    return ways / comb(runs + other_runs, total)
