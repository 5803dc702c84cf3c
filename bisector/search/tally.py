"""Count each build's runs as showing the symptom, passing, or hiding the answer."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, comb, log

from bisector.model import BuildRuns, Kind, Signature, Symptom

PASS = Signature(Kind.PASS)


@dataclass(frozen=True)
class Fault:
    """What is being searched for."""

    example: Symptom
    signatures: frozenset[Signature] = frozenset()
    """Empty for a slowdown."""
    any_message: bool = False
    """The message differs from run to run, so it is no part of the match."""
    accepted: frozenset[Signature] = frozenset()
    """The good end's own failures, counted as passes for want of a real one."""

    def matches(self, signature: Signature) -> bool:
        if self.any_message:
            signature = signature._replace(message="")
        return signature in self.signatures

    def shows(self, symptom: Symptom) -> bool:
        return self.matches(symptom.signature)


@dataclass(frozen=True)
class Tally:
    """One build's runs, seen with one fault in mind."""

    evidence: BuildRuns
    failures: int
    passes: int
    masked: int
    certain: bool = False
    """The build itself settles the matter, and no further run can add to it."""

    @property
    def runs(self) -> int:
        """Those that say something about the fault."""
        return self.failures + self.passes

    @property
    def hidden(self) -> bool:
        return self.masked > 0 and self.runs == 0

    @property
    def rate(self) -> float:
        return self.failures / max(self.runs, 1)


class Counts:
    """Remembers how often each build gave each outcome, so a step counts only what is new."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[Signature]] = {}

    def of(self, evidence: BuildRuns) -> Counter[Signature]:
        counts = self._counts.setdefault(evidence.key, Counter())
        counts.update(run.symptom.signature for run in evidence.observations[counts.total() :])
        return counts

    def tally(self, evidence: BuildRuns, fault: Fault) -> Tally:
        if mark := evidence.mark:
            return Tally(evidence, mark == "bad", mark == "good", mark == "skip", certain=True)
        failures = passes = masked = 0
        for signature, count in self.of(evidence).items():
            if fault.matches(signature):
                failures += count
            elif signature == PASS or signature in fault.accepted:
                passes += count
            else:
                masked += count
        if evidence.built and fault.example.kind is Kind.BUILD_FAILED:
            return Tally(evidence, 0, failures + passes + masked, 0, certain=True)
        return Tally(evidence, failures, passes, masked, certain=not evidence.built)


def distinct(tallies: Iterable[Tally]) -> list[Tally]:
    """One tally for each set of installed files, so that every run counts once."""
    return list({tally.evidence.key: tally for tally in tallies}.values())


def runs_to_rule_out(failures: int, runs: int, confidence: float) -> int:
    """How many passes show that a fault is gone which came so often in so many runs."""
    if failures == runs:
        return 3
    rate = 0.7 * max(failures, 1) / runs  # the true rate may be lower than it looked
    return min(ceil(log(1 - confidence) / log(1 - rate)), 300)


def by_chance(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """Fisher's exact test: the chance that the first fails this much more, at equal rates."""
    total = failures + other_failures
    ways = sum(
        comb(runs, k) * comb(other_runs, total - k) for k in range(failures, min(runs, total) + 1)
    )
    return ways / comb(runs + other_runs, total)
