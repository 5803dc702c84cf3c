"""The closing check: does the ending hold when the probe is run now?

It uses nothing of the search's model. It runs the commits on either side of the ending in turns,
and compares what it sees with the runs that the ending was drawn from.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bisector.model import BuildRuns, Kind, Observation, Status, Verdict, best_builds
from bisector.search.decisions import Conclusion, Costs
from bisector.search.metrics import is_still_worse
from bisector.search.rates import RunCount, odds_of_being_bad
from bisector.search.tally import runs_to_rule_out
from bisector.text import counted, short

Outcome = Literal["the symptom", "a pass", "another failure"]

_SURE = 0.999
"""How sure we must be that an outcome is gone, before stored runs are thrown away."""
_RUNS_OF_A_PASSING_BAD_END = (3, 12)
"""The fewest and the most runs with which a bad end that passed earlier has to pass again."""
_RUNS_FOR_A_RATE = (8, 200)
"""The fewest and the most runs with which a side shows that it still fails as often as before."""
_CLEAR_ODDS = 100


@dataclass(frozen=True)
class Disagreement:
    """A commit does not behave now as its stored runs say."""

    text: str


class ClosingCheck:
    """The check of one conclusion. Runs that this invocation has made already count towards it."""

    def __init__(
        self,
        conclusion: Conclusion,
        evidence: Sequence[BuildRuns],
        sitting: str,
        costs: Costs,
        run: Callable[[str], Observation],
    ) -> None:
        """`sitting` names this invocation, and `run` probes a commit's best build once."""
        self._conclusion = conclusion
        self._sitting = sitting
        self._costs = costs
        self._run = run
        self._builds = best_builds(evidence)
        self._now = {
            commit: [run for run in build.observations if run.sitting == sitting]
            for commit, build in self._builds.items()
        }
        self.runs = 0
        """How many runs the check has made. With none, the evidence has not changed."""

    def make(self, better: str | None, spared: Container[str] = ()) -> Disagreement | None:
        """Run what is lacking. `better` is the direction of the probe's metric, if it has one.

        The `spared` commits have taken the machine or the device down twice, which is enough.
        """
        symptom = self._conclusion.symptom
        bad, good = self._side("bad"), self._side("good")
        bad = [commit for commit in bad if commit not in spared]
        if symptom and symptom.kind is Kind.BUILD_FAILED and self._conclusion.status.names_commits:
            return None
        if symptom and symptom.kind is Kind.SLOW and better:
            return self._compare_metrics(good, bad, better)
        for commit in good:
            if found := self._alternate(commit, bad[:1]):
                return found
        for commit in bad:
            # With no good side as a control, earlier failures may be an outage's that is over.
            counted_runs = self._now[commit] if good else self._now[commit][-1:]
            has_failed = any(self._conclusion.shows(run.symptom) for run in counted_runs)
            if not has_failed and (found := self._wait_for("bad", commit)):
                return found
        for commit in (*good, *bad) if good and bad else ():
            if found := self._repeat_rate(commit):
                return found
        return self._repeat_passes(good) or self._repeat_hidden(spared)

    def _side(self, verdict: Verdict) -> list[str]:
        """List the bounds with this verdict that can be run."""
        conclusion = self._conclusion
        return [
            commit
            for commit in conclusion.bounds
            if conclusion.verdicts.get(commit) == verdict and self._builds[commit].built
        ]

    def _outcome(self, run: Observation) -> Outcome:
        if self._conclusion.shows(run.symptom):
            return "the symptom"
        return "a pass" if run.symptom.passed else "another failure"

    def _times(self, commit: str, outcome: Outcome) -> list[float]:
        """List when the commit had this outcome, in this invocation."""
        return [run.time for run in self._now[commit] if self._outcome(run) == outcome]

    def _alternate(self, good: str, bad: Sequence[str]) -> Disagreement | None:
        """See the bad commit fail, then the good one pass, and then the bad one fail again."""
        if not any(run.symptom.passed for run in self._builds[good].observations):
            return None  # Its verdict rests on a failure that was accepted.
        turns: list[tuple[Verdict, str]] = [("good", good)]
        if bad:
            turns = [("bad", bad[0]), ("good", good), ("bad", bad[0])]
        last = float("-inf")
        for verdict, commit in turns:
            later = [time for time in self._times(commit, _expected(verdict)) if time > last]
            if not later:
                if found := self._wait_for(verdict, commit):
                    return found
                later = [self._now[commit][-1].time]
            last = min(later)
        return None

    def _wait_for(self, verdict: Verdict, commit: str) -> Disagreement | None:
        """Run the commit until it behaves as its verdict says, or until that is overdue."""
        expected = _expected(verdict)
        stored = [self._outcome(run) for run in self._stored_runs(verdict)]
        tries = runs_to_rule_out(stored.count(expected), len(stored), _SURE)
        for _ in range(tries):
            if found := self._run_once(commit, verdict):
                return found
            if self._outcome(self._now[commit][-1]) == expected:
                return None
        return Disagreement(
            f"{short(commit)} gave {expected} before, and not once in {counted(tries, 'run')} now"
        )

    def _run_once(self, commit: str, verdict: Verdict) -> Disagreement | None:
        """Make one run. An outcome that earlier invocations never saw on this side disagrees."""
        run = self._observe(commit)
        earlier = set(map(self._outcome, self._earlier_runs(verdict)))
        outcome = self._outcome(run)
        if earlier and outcome not in earlier and outcome != _expected(verdict):
            return Disagreement(f"{short(commit)} gives {outcome} now, which it did not before")
        return None

    def _observe(self, commit: str) -> Observation:
        self.runs += 1
        self._now[commit].append(self._run(commit))
        return self._now[commit][-1]

    def _stored_runs(self, verdict: Verdict) -> list[Observation]:
        """List the runs of all builds with this verdict. Identical installs count once."""
        verdicts = self._conclusion.verdicts
        builds = {
            build.key: build
            for commit, build in self._builds.items()
            if verdicts.get(commit) == verdict and build.built
        }
        return [run for build in builds.values() for run in build.observations]

    def _repeat_rate(self, commit: str) -> Disagreement | None:
        """Where the symptom comes and goes, see that a side has the rate that it had before."""
        at_good = self._count(self._stored_runs("good"))
        at_bad = self._count(self._stored_runs("bad"))
        is_steady = at_good.failures == 0 and at_bad.failures == at_bad.runs
        is_new = all(run.sitting == self._sitting for run in self._builds[commit].observations)
        if is_steady or is_new:
            return None
        before = [self._count(self._earlier_runs(verdict)) for verdict in ("good", "bad")]
        while len(now := self._now[commit]) < _RUNS_FOR_A_RATE[1]:
            odds = odds_of_being_bad(self._count(now), *before)
            support = odds if self._conclusion.verdicts[commit] == "bad" else 1 / odds
            if support < 1 / _CLEAR_ODDS:
                return Disagreement(f"{short(commit)} fails as often as the other side did before")
            has_had_its_runs = len(now) >= self._costs.patience(*_RUNS_FOR_A_RATE)
            if support > _CLEAR_ODDS or (has_had_its_runs and support > 1):
                break
            self._observe(commit)
        return None

    def _count(self, runs: Sequence[Observation]) -> RunCount:
        return RunCount.of(runs, self._conclusion.shows)

    def _earlier_runs(self, verdict: Verdict) -> list[Observation]:
        return [run for run in self._stored_runs(verdict) if run.sitting != self._sitting]

    def _repeat_passes(self, good: Sequence[str]) -> Disagreement | None:
        """Where runs are cheap, renew enough passes that a new, flaky fault would show."""
        wanted = self._costs.cheap_runs()
        if self._conclusion.status is Status.NOT_REPRODUCED:
            wanted = self._costs.patience(*_RUNS_OF_A_PASSING_BAD_END)
        for commit in good:
            stored = len(self._builds[commit].observations)
            while len(self._now[commit]) < min(wanted, stored):
                if found := self._run_once(commit, "good"):
                    return found
        return None

    def _repeat_hidden(self, spared: Container[str]) -> Disagreement | None:
        """Run the commits that another failure hid, since that failure may have passed."""
        conclusion = self._conclusion
        shown = [run.time for commit in self._side("good") for run in self._now[commit]]
        since = min(shown, default=float("-inf"))
        for commit in dict.fromkeys((*conclusion.candidates, *conclusion.bounds)):
            if conclusion.verdicts.get(commit) != "skip" or not self._builds[commit].built:
                continue
            if commit not in spared and not any(run.time > since for run in self._now[commit]):
                run = self._observe(commit)
                if self._outcome(run) != "another failure" and not self._now[commit][:-1]:
                    return Disagreement(f"the failure that hid {short(commit)} is gone")
        return None

    def _compare_metrics(
        self, good: Sequence[str], bad: Sequence[str], better: str
    ) -> Disagreement | None:
        change = self._conclusion.change
        if not (bad and self._conclusion.status.names_commits):
            return None
        for parent in good:
            run_good, run_bad = partial(self._observe, parent), partial(self._observe, bad[0])
            known = [self._now[parent], self._now[bad[0]]]
            if not is_still_worse(run_good, run_bad, known, better, change.size if change else 0):
                return Disagreement(f"{short(bad[0])} is no worse than {short(parent)} now")
        return None


def _expected(verdict: Verdict) -> Outcome:
    return "the symptom" if verdict == "bad" else "a pass"
