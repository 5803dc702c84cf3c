"""Learn the symptom from the two ends, or find that there is nothing to bisect."""

from collections import Counter
from dataclasses import dataclass, replace

from bisector.model import BAD_IF, BuildRuns, Kind, Signature, Status, Symptom, Verdict
from bisector.search.decisions import Conclusion, Costs, Settings, Test
from bisector.search.matching import learn_pattern
from bisector.search.metrics import has_metric
from bisector.search.tally import PASS, Counts, Fault, Tally, by_chance
from bisector.text import counted

WHY = "checking the ends"

_NOT_CHANCE = 0.01
"""The ends fail at different rates once luck would explain the counts less often than this."""
_PROBABLY_NOT_CHANCE = 0.15
"""While luck is less likely than this, the ends get the most runs, whatever those cost."""
_LARGEST_BATCH = 10
"""The most runs of one end that are asked for at once, so that the budget is checked in between."""
_BATCH_GROWTH = 8
"""A comparison of rates asks for one more run at once after every so many, to take fewer steps."""
_RUNS_FOR_A_STEADY_END = 3
"""An end that fails in the same way this many times is taken to do so always."""

# Each of these is the fewest and the most runs to spend. What runs cost decides between the two.
_WAIT_FOR_A_PASS = (2, 6)
"""At a good end that fails in some other way."""
_WAIT_FOR_A_METRIC = (3, 10)
"""At a good end that has given no metric."""
_WAIT_FOR_A_FAILURE = (8, 150)
"""At a bad end that passes, or whose outcome varies. The fault may be rare."""
_COMPARE_STEADY_ENDS = (3, 12)
"""Where both ends have failed on every run."""
_COMPARE_FLAKY_ENDS = (10, 250)
"""Where both ends fail now and then. Telling two rates apart takes many runs."""


def _measured(end: BuildRuns) -> bool:
    return any(map(has_metric, end.observations))


def _verdict(tally: Tally) -> Verdict:
    if tally.failures:
        return "bad"
    return "good" if tally.passes else "skip"


@dataclass(frozen=True)
class Ends:
    """The two ends, each with at least one observation."""

    good: BuildRuns
    bad: BuildRuns
    counts: Counts
    settings: Settings
    costs: Costs

    def learn(self, *, use_metric: bool) -> Fault | Test | Conclusion:
        """Return the fault to search for, the run that is needed to know it, or an ending."""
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
        if self.good.built and at_good.total() < self.costs.patience(*_WAIT_FOR_A_PASS):
            return self._again(self.good)
        return replace(fault, accepted=frozenset(at_good))

    def surprise(self, *ends: BuildRuns) -> Test | None:
        """Ask for a clean build of an end that is not as the user said, unless it has one."""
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
            verdicts={tally.evidence.commit: _verdict(tally) for tally in tallies},
            shows=fault.shows,
        )

    def _likeliest(self, at_good: Counter[Signature], at_bad: Counter[Signature]) -> Fault | None:
        """Pick the failure whose rate at the bad end most exceeds its rate at the good end."""
        failures = [s for s in at_bad if s.kind not in (Kind.PASS, Kind.CANNOT_TELL)]
        if self.settings.declared:
            failures = [s for s in failures if s == BAD_IF]
        if not failures:
            return None
        best = max(
            failures, key=lambda s: at_bad[s] / at_bad.total() - at_good[s] / at_good.total()
        )
        example = next(r.symptom for r in self.bad.observations if r.symptom.signature == best)
        return Fault(example, learn_pattern(best, failures, unrelated=at_good))

    def _unmeasured(self) -> Test | Conclusion:
        """Handle a bad end that gives a metric, and a good end that has given none."""
        if self.good.built and len(self.good.observations) < self.costs.patience(
            *_WAIT_FOR_A_METRIC
        ):
            return self._again(self.good)
        symptom = self.good.observations[-1].symptom
        reason = f"the good end gives no metric: it ends in {symptom}"
        ending = self.ending(Status.INCONCLUSIVE, symptom, reason)
        return self.surprise(self.good) or replace(ending, look_further=self.settings.guess)

    def _outweighs_metric(self, fault: Fault | None) -> bool:
        return fault is not None and self._luck(fault) < _NOT_CHANCE

    def _luck(self, fault: Fault) -> float:
        """Give the chance that the bad end fails this much more than the good one, by luck."""
        good, bad = self.counts.tally(self.good, fault), self.counts.tally(self.bad, fault)
        return by_chance(bad.failures, bad.runs, good.failures, good.runs)

    def _enough(self, at_bad: Counter[Signature]) -> int:
        """Return the number of runs after which the bad end has shown what it has to show."""
        varied = (len(at_bad) > 1 or PASS in at_bad) and self.good.key != self.bad.key
        runs = self.costs.patience(*_WAIT_FOR_A_FAILURE) if varied else _RUNS_FOR_A_STEADY_END
        return max(runs, self.settings.repeat)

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
        """Handle a failure that both ends show. It is the symptom only if their rates differ."""
        luck = self._luck(fault)
        if luck < _NOT_CHANCE:
            return fault
        if not self.good.built or not self.bad.built:
            if clean_build := self.surprise():
                return clean_build
            return fault if self.counts.tally(self.good, fault).passes else self.no_good(fault)
        if len(at_good) == len(at_bad) == 1:
            limit = self.costs.patience(*_COMPARE_STEADY_ENDS)
        else:
            limit = self.costs.patience(*_COMPARE_FLAKY_ENDS)
        if luck < _PROBABLY_NOT_CHANCE:
            limit = _COMPARE_FLAKY_ENDS[1]
        lagging = min(self.good, self.bad, key=lambda end: len(end.observations))
        done = len(lagging.observations)
        if done < max(limit, self.settings.repeat):
            return Test((lagging.commit,) * (1 + done // _BATCH_GROWTH), WHY)
        ending = self.no_good(fault)
        passes = [run.symptom.passed for run in self.good.observations]
        if any(passes) and not any(passes[at_good[PASS] :]) and PASS not in at_bad:
            reason = (
                "the good end passed at first, and has failed in every run since. So the machine "
                "or the probe has changed. Cure that, and run the command again"
            )
            ending = replace(ending, status=Status.INCONCLUSIVE, reason=reason)
        return self.surprise() or ending

    @staticmethod
    def _again(end: BuildRuns, runs: int = 1) -> Test:
        return Test((end.commit,) * min(runs, _LARGEST_BATCH), WHY, until_failure=True)
