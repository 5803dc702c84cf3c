"""Learn the symptom from the two ends, or find that there is nothing to bisect."""

from collections import Counter
from dataclasses import dataclass, replace

from bisector.model import BAD_IF, BuildRuns, Kind, Signature, Status, Symptom
from bisector.search.decisions import Conclusion, Costs, Settings, Test
from bisector.search.tally import PASS, Counts, Fault, by_chance
from bisector.text import counted

WHY = "checking the ends"
_VARIED = 3
"""With this many messages for one kind of failure, the message is taken to be noise."""


def _measured(end: BuildRuns) -> bool:
    return any(run.symptom.passed and run.metric is not None for run in end.observations)


@dataclass(frozen=True)
class Ends:
    """The two ends, each with at least one observation."""

    good: BuildRuns
    bad: BuildRuns
    counts: Counts
    settings: Settings
    costs: Costs

    def learn(self, *, use_metric: bool) -> Fault | Test | Conclusion:
        """The fault to search for, or the run that is needed to know it."""
        at_good, at_bad = self.counts.of(self.good), self.counts.of(self.bad)
        fault = self._likeliest(at_good, at_bad)
        if use_metric and _measured(self.bad) and not self._outweighs_metric(fault):
            return Fault(Symptom(Kind.SLOW)) if _measured(self.good) else self._unmeasured()
        if fault is None:
            return self._nothing_at_bad(at_bad)
        good, bad = self.counts.tally(self.good, fault), self.counts.tally(self.bad, fault)
        if self.good.key == self.bad.key and not self.settings.guess:
            return self.surprise() or self.no_good(fault)
        # One failure may be a stray. The symptom has to come again, or outlast our patience.
        if bad.failures < 2 and self.bad.built and at_bad.total() < self._enough(at_bad):
            return self._again(self.bad, at_bad.total())
        if self.settings.guess and (good.failures or not good.passes):
            return replace(self.no_good(fault), look_further=True)
        if good.failures:
            return self._shared(fault, at_good, at_bad)
        if good.passes:
            return fault
        if step := self.surprise(self.good):
            return step
        if self.good.built and at_good.total() < self.costs.patience(2, 6):
            return self._again(self.good)
        return replace(fault, accepted=frozenset(at_good))

    def surprise(self, *ends: BuildRuns) -> Test | None:
        """An end that is not as the user said is believed only of a clean build."""
        for end in ends or (self.bad, self.good):
            if not end.clean:
                return Test((end.commit,), "checking an end with a clean build", clean=True)
        return None

    def no_good(self, fault: Fault) -> Conclusion:
        good, bad = self.counts.tally(self.good, fault), self.counts.tally(self.bad, fault)
        reason = (
            f"the good end fails in the same way as the bad end ({good.failures} of "
            f"{counted(len(self.good.observations), 'run')} against {bad.failures} of "
            f"{len(self.bad.observations)})"
        )
        return self.ending(Status.NO_GOOD, fault.example, reason, fault)

    def ending(
        self, status: Status, symptom: Symptom, reason: str, fault: Fault | None = None
    ) -> Conclusion:
        notes = []
        if self.good.key == self.bad.key and self.good.built:
            notes.append(
                "Both ends installed identical files. Check the revisions, and that the build "
                "steps install into $PREFIX."
            )
        ends = (self.good, self.bad)
        fault = fault or Fault(symptom)  # which matches nothing
        tallies = [self.counts.tally(end, fault) for end in ends]
        return Conclusion(
            status,
            symptom,
            reason=reason,
            notes=tuple(notes),
            bounds=tuple(end.commit for end in ends),
            verdicts={
                t.evidence.commit: "bad" if t.failures else "good" if t.passes else "skip"
                for t in tallies
            },
            shows=fault.shows,
        )

    def _likeliest(self, at_good: Counter[Signature], at_bad: Counter[Signature]) -> Fault | None:
        """The failure that the bad end shows most often beyond the good end."""
        failures = [s for s in at_bad if s.kind not in (Kind.PASS, Kind.CANNOT_TELL)]
        if self.settings.declared:
            failures = [s for s in failures if s == BAD_IF]
        if not failures:
            return None
        best = max(
            failures, key=lambda s: at_bad[s] / at_bad.total() - at_good[s] / at_good.total()
        )
        example = next(r.symptom for r in self.bad.observations if r.symptom.signature == best)
        bare = best._replace(message="")
        alike = sum(s._replace(message="") == bare for s in failures)
        if alike >= _VARIED and not any(s._replace(message="") == bare for s in at_good):
            return Fault(example, frozenset([bare]), any_message=True)
        return Fault(example, frozenset([best]))

    def _unmeasured(self) -> Test | Conclusion:
        """The bad end gives a metric, and the good end has given none to compare it with."""
        if self.good.built and len(self.good.observations) < self.costs.patience(3, 10):
            return self._again(self.good)
        symptom = self.good.observations[-1].symptom
        reason = f"the good end gives no metric: it ends in {symptom}"
        ending = self.ending(Status.INCONCLUSIVE, symptom, reason)
        return self.surprise(self.good) or replace(ending, look_further=self.settings.guess)

    def _outweighs_metric(self, fault: Fault | None) -> bool:
        if fault is None:
            return False
        good, bad = self.counts.tally(self.good, fault), self.counts.tally(self.bad, fault)
        return by_chance(bad.failures, bad.runs, good.failures, good.runs) < 0.01

    def _enough(self, at_bad: Counter[Signature]) -> int:
        """The number of runs after which the bad end has shown what it has to show."""
        varied = (len(at_bad) > 1 or PASS in at_bad) and self.good.key != self.bad.key
        return max(self.costs.patience(8, 150) if varied else 3, self.settings.repeat)

    def _nothing_at_bad(self, at_bad: Counter[Signature]) -> Test | Conclusion:
        swapped = PASS not in self.counts.of(self.good) and PASS in at_bad
        if step := self.surprise(self.bad):
            return step
        if self.bad.built and at_bad.total() < self._enough(at_bad):
            return self._again(self.bad, self._enough(at_bad) - at_bad.total())
        if PASS not in at_bad:
            symptom = self.bad.observations[-1].symptom
            lack = " without matching bad-if" if self.settings.declared else ""
            reason = f"the bad end gives no verdict: it ends{lack} in {symptom}"
            return self.ending(Status.INCONCLUSIVE, symptom, reason)
        runs = at_bad[PASS]
        rate = 1 - (1 - self.settings.confidence) ** (1 / runs)
        reason = (
            f"the bad end passed {counted(runs, 'run')}, which rules out a failure rate above "
            f"{rate:.1%}; --repeat looks for a rarer fault"
        )
        if swapped:
            reason += ". The good end never passed: are the two swapped, or is this --find fix?"
        return self.ending(Status.NOT_REPRODUCED, Symptom(Kind.PASS), reason)

    def _shared(
        self, fault: Fault, at_good: Counter[Signature], at_bad: Counter[Signature]
    ) -> Fault | Test | Conclusion:
        """Both ends show the failure, so it is the symptom only if their rates differ."""
        good, bad = self.counts.tally(self.good, fault), self.counts.tally(self.bad, fault)
        if by_chance(bad.failures, bad.runs, good.failures, good.runs) < 0.01:
            return fault
        if not self.good.built or not self.bad.built:
            return self.surprise() or (fault if good.passes else self.no_good(fault))
        always = len(at_good) == len(at_bad) == 1
        limit = self.costs.patience(3, 12) if always else self.costs.patience(10, 250)
        lagging = min(self.good, self.bad, key=lambda end: len(end.observations))
        done = len(lagging.observations)
        if done < max(limit, self.settings.repeat):
            return Test((lagging.commit,) * (1 + done // 8), WHY)
        return self.surprise() or self.no_good(fault)

    @staticmethod
    def _again(end: BuildRuns, runs: int = 1) -> Test:
        return Test((end.commit,) * min(runs, 10), WHY, until_failure=True)
