"""Narrow down a failure that may show on only some runs."""

from math import ceil
from typing import NamedTuple, assert_never

import numpy as np

from bisector.model import Status
from bisector.search.belief import information_of_a_run, support_from_a_run
from bisector.search.decisions import Conclusion, Test
from bisector.search.graph import OLD, TINY, Floats, Mask
from bisector.search.narrowing import Narrowing
from bisector.search.rates import Rates
from bisector.search.state import SearchState, Suspects
from bisector.search.tally import Tally, by_chance

# Two builds fail at different rates if luck would explain their runs less often than this.
# Many pairs of builds are compared at every step, so both limits are strict.
_LUCK_FOR_A_REVERSAL = 1e-4
_LUCK_FOR_A_WORSENING = 0.002

_UNSURPRISING = 0.3
"""A bad build's passes that are at least this likely are luck, and not worth more runs."""
_MOST_RUNS_TO_CHECK = 80
"""A last check stops at this many runs of a build, so that it cannot outlast the search."""

# A good build that fails now and then may do so three or four times in a dozen runs, by luck. So a
# culprit with fewer failures than this, and a lower rate than the other failing builds have, gets
# this many times the usual runs.
_CONVINCING_FAILURES = 5
_MORE_RUNS_FOR_FEW_FAILURES = 2

# One test of a build is enough runs to expect this many failures, if the build is bad. Those runs
# may take no more than this share of a build's time, since a new build may then tell more.
_FAILURES_PER_TEST = 0.5
_BUILD_SHARE_PER_TEST = 0.25


class _Reversal(NamedTuple):
    """A failing and a passing commit, in an order that a single change cannot explain."""

    failing: int
    passing: int

    def later_first(self, *, find_fix: bool) -> tuple[int, int]:
        """Give the descendant, and then the ancestor."""
        return (self.failing, self.passing) if find_fix else (self.passing, self.failing)


def _chance_of_luck(first: Tally, second: Tally) -> float:
    """Give the chance that the first fails this much more than the second, at equal rates."""
    if first.rate <= second.rate:
        return 1.0
    if first.certain and second.certain:
        return 0.0
    return by_chance(first.failures, first.runs, second.failures, second.runs)


def _reversals(state: SearchState) -> list[_Reversal]:
    trusted = {
        n: tally
        for n, tally in state.tallies.items()
        if n >= state.graph.first and (tally.evidence.clean or not state.distrust)
    }
    failing = [n for n, tally in trusted.items() if tally.failures]
    passing = [n for n, tally in trusted.items() if tally.passes and not tally.failures]
    found = []
    for pair in (_Reversal(f, p) for f in failing for p in passing):
        later, earlier = pair.later_first(find_fix=state.ends.settings.find_fix)
        if state.graph.ancestors(later)[earlier]:
            found.append(pair)
    return found


def _without_earlier_fault(state: SearchState) -> SearchState:
    """If the fault was fixed and came back, set aside the commits of its earlier appearance."""
    fix = state.ends.settings.find_fix
    by_order = {pair.later_first(find_fix=fix): pair for pair in _reversals(state)}
    for (later, _), pair in sorted(by_order.items(), reverse=True):
        failing, passing = state.tallies[pair.failing], state.tallies[pair.passing]
        both_clean = failing.evidence.clean and passing.evidence.clean
        if both_clean and _chance_of_luck(failing, passing) < _LUCK_FOR_A_REVERSAL:
            earlier = {ancestor for descendant, ancestor in by_order if descendant == later}
            names = state.graph.names
            note = (
                f"The fault was fixed and came back: {names[pair.failing]} shows it, and "
                f"{names[pair.passing]}, {'an ancestor' if fix else 'a descendant'}, does not. "
                "This result is about the later change."
            )
            return state.without(earlier, note)
    return state


def _from_the_onset(state: SearchState) -> SearchState:
    """If the fault starts rare and gets worse later, search only for where it starts."""
    good = state.tallies[state.graph.index[state.ends.good.commit]]
    if good.failures:
        return state
    fix = state.ends.settings.find_fix
    for n in sorted(state.tallies, reverse=fix):
        tally = state.tallies[n]
        is_flaky = tally.passes > 0 and tally.failures > 0
        if not is_flaky or _chance_of_luck(tally, good) > _LUCK_FOR_A_WORSENING:
            continue
        others = state.tallies.values()
        if any(_chance_of_luck(other, tally) < _LUCK_FOR_A_WORSENING for other in others):
            window = ~state.graph.ancestors(n) if fix else state.graph.ancestors(n)
            note = (
                f"The fault's rate changes more than once: at {state.graph.names[n]} it shows in "
                f"{tally.failures} of {tally.runs} runs, and more often elsewhere."
            )
            return state.within(window, n, note)
    return state


class FailureSearch(Narrowing):
    """The search for a fault whose runs pass or fail, at rates that are learnt on the way."""

    def __init__(self, state: SearchState) -> None:
        super().__init__(_without_earlier_fault(_from_the_onset(state)))

    def weigh(self, bad: Mask) -> Floats:
        tallies = [self.tallies[n] for n in self.visible]
        self._rates = Rates(
            tallies, bad, distrust=self.state.distrust, dear=self.costs.runs_are_dear
        )
        return self._rates.likelihood

    def channel(self, runs: int) -> Floats:
        return self._rates.channel(self.belief.class_prior, runs)

    def gain(self, bad: Mask, favourite: Mask | None = None) -> Floats:
        classes, failing = self.belief.classes, self._rates.chance_of_failure(bad)
        if favourite is None:
            return information_of_a_run(classes, failing)
        groups = np.array([favourite, ~favourite]) * classes
        if_right, if_wrong = groups @ failing / np.maximum(groups.sum(axis=1), TINY)[:, None]
        return support_from_a_run(if_right, if_wrong)

    def run(self, node: int, why: str) -> Test:
        wanted = ceil(_FAILURES_PER_TEST / self._rates.bad_rate(self.belief.class_prior))
        affordable = int(self.costs.build / self.costs.run * _BUILD_SHARE_PER_TEST)
        runs = max(min(wanted, affordable), 1)
        return Test((self.name(node),) * runs, why, until_failure=True)

    def settle(self, suspects: Suspects, conclusion: Conclusion) -> Test | Conclusion:
        match conclusion.status:
            case Status.NO_GOOD:
                return conclusion
            case Status.FOUND | Status.RANGE | Status.INCONCLUSIVE | Status.NOT_REPRODUCED:
                return (
                    self._check_reversals()
                    or self._check_bad_side(suspects)
                    or self._check_good_side(suspects)
                    or conclusion
                )
            case _:
                assert_never(conclusion.status)

    def _can_check(self, node: int) -> bool:
        tally = self.tested[node]
        return tally.is_worth_running and len(tally.evidence.observations) < _MOST_RUNS_TO_CHECK

    def _check_reversals(self) -> Test | None:
        """Test a pass that is out of order: it is luck, a stale build, or a fault that returned."""
        rate = self._rates.bad_rate(self.belief.class_prior)
        why = "checking two results that disagree"
        for pair in _reversals(self.state):
            failing, passing = self.tallies[pair.failing], self.tallies[pair.passing]
            passes_may_be_luck = (1 - rate) ** passing.runs > _UNSURPRISING
            failure_may_be_stray = failing.rate < rate / 2
            if passes_may_be_luck or failure_may_be_stray:
                continue
            if _chance_of_luck(failing, passing) < _LUCK_FOR_A_REVERSAL:
                incremental = [n for n in pair if not self.tallies[n].evidence.clean]
                if incremental:
                    return Test((self.name(incremental[0]),), why, clean=True)
            elif checkable := [n for n in pair if self._can_check(n)]:
                return self.run(min(checkable, key=lambda n: self.tallies[n].runs), why)
        return None

    def _check_bad_side(self, suspects: Suspects) -> Test | None:
        """Run the bad side of a flaky fault some more, since good builds may fail now and then."""
        if not any(tally.failures and tally.passes for tally in self.tallies.values()):
            return None
        for n in suspects.before if self.settings.find_fix else suspects.after:
            tally = self.tested[n]
            least_runs = self.costs.cheap_runs()
            if self._has_few_failures(n):
                least_runs *= _MORE_RUNS_FOR_FEW_FAILURES
            if tally.runs < least_runs and not tally.hidden and self._can_check(n):
                return Test((self.name(n),), "confirming the bad side")
        return None

    def _has_few_failures(self, node: int) -> bool:
        tally = self.tested[node]
        others = [other for n, other in self.tallies.items() if n != node and other.failures]
        usual_rate = sum(t.failures for t in others) / max(sum(t.runs for t in others), 1)
        return tally.failures < _CONVINCING_FAILURES and tally.rate < usual_rate

    def _check_good_side(self, suspects: Suspects) -> Test | None:
        """Run the good side some more, in case the fault is rarer where it starts.

        The model has one rate for all bad builds, so it does not allow for that.
        """
        if self.settings.find_fix:
            good_end = self.graph.new
            good_side, bad_side = suspects.after, suspects.before
        else:
            good_end = OLD
            good_side, bad_side = suspects.before, suspects.after
        least_runs = self.costs.cheap_runs()
        for n in good_side:
            tally = self.tested[n]
            if tally.hidden or not self._can_check(n):
                continue
            if tally.runs < least_runs:
                runs = (self.name(n),) * (least_runs - tally.runs)
                return Test(runs, "confirming the good side", until_failure=True)
            end = self.tallies.get(good_end)
            if tally.failures and end and end.passes and not end.failures:
                checkable = [m for m in (n, good_end, *bad_side) if self._can_check(m)]
                least_run = min(checkable, key=lambda m: self.tested[m].runs)
                return self.run(least_run, "checking a failure on the good side")
        return None
