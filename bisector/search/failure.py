"""Narrow down a failure that may show on only some runs."""

from math import ceil

from bisector.model import Status
from bisector.search.belief import information_of_a_run
from bisector.search.decisions import Conclusion, Test
from bisector.search.graph import OLD, Floats, Mask
from bisector.search.narrowing import Narrowing
from bisector.search.rates import Rates
from bisector.search.state import SearchState, Suspects
from bisector.search.tally import Tally, by_chance

_SURE = 1e-4
_MOST_FOR_A_DOUBT = 80


def _more_often(first: Tally, second: Tally) -> float:
    """The chance of seeing the first fail this much more than the second, at equal rates."""
    if first.rate <= second.rate:
        return 1.0
    if first.certain and second.certain:
        return 0.0
    return by_chance(first.failures, first.runs, second.failures, second.runs)


def _reversals(at: SearchState) -> list[tuple[int, int]]:
    """Pairs of a failing and a passing commit, in the order that one change cannot explain."""
    inside = {n: t for n, t in at.tallies.items() if n >= at.graph.first}
    inside = {n: t for n, t in inside.items() if t.evidence.clean or not at.distrust}
    fix = at.ends.settings.find_fix
    return [
        (failing, passing)
        for failing, first in inside.items()
        if first.failures
        for passing, second in inside.items()
        if second.passes and not second.failures
        if (at.graph.ancestors(failing)[passing] if fix else at.graph.ancestors(passing)[failing])
    ]


def _without_earlier_spells(at: SearchState) -> SearchState:
    """Where the fault went and came back, set the earlier spell aside."""
    fix = at.ends.settings.find_fix
    pairs = [(f, p) if fix else (p, f) for f, p in _reversals(at)]
    for later, earlier in sorted(pairs, reverse=True):
        failing, passing = (later, earlier) if fix else (earlier, later)
        both = at.tallies[failing], at.tallies[passing]
        if all(t.evidence.clean for t in both) and _more_often(*both) < _SURE:
            spell = {first for second, first in pairs if second == later}
            names = at.graph.names
            note = (
                f"The fault was fixed and came back: {names[failing]} shows it, and "
                f"{names[passing]}, {'an ancestor' if fix else 'a descendant'}, does not. "
                "This result is about the later change."
            )
            return at.without(spell, note)
    return at


def _from_the_onset(at: SearchState) -> SearchState:
    """Where the fault starts rare and gets worse, the onset is the culprit, not the worsening."""
    good = at.tallies[at.graph.index[at.ends.good.commit]]
    if good.failures:
        return at
    fix = at.ends.settings.find_fix
    for n in sorted(at.tallies, reverse=fix):
        tally = at.tallies[n]
        if not (tally.passes and tally.failures) or _more_often(tally, good) > 0.002:
            continue
        if any(_more_often(other, tally) < 0.002 for other in at.tallies.values()):
            window = ~at.graph.ancestors(n) if fix else at.graph.ancestors(n)
            note = (
                f"The fault's rate changes more than once: at {at.graph.names[n]} it shows in "
                f"{tally.failures} of {tally.runs} runs, and more often elsewhere."
            )
            return at.within(window, n, note)
    return at


class FailureSearch(Narrowing):
    """Runs pass or fail, at rates that are learnt on the way."""

    def __init__(self, situation: SearchState) -> None:
        super().__init__(_without_earlier_spells(_from_the_onset(situation)))

    def weigh(self, bad: Mask) -> Floats:
        tallies = [self.tallies[n] for n in self.visible]
        self._rates = Rates(tallies, bad, distrust=self.at.distrust)
        return self._rates.likelihood

    def channel(self, runs: int) -> Floats:
        return self._rates.channel(self.belief.class_prior, runs)

    def gain(self, bad: Mask) -> Floats:
        return information_of_a_run(self.belief.classes, self._rates.chance_of_failure(bad))

    def run(self, node: int, why: str) -> Test:
        # Where runs are cheap, a look is as many of them as it takes to expect half a failure.
        expected = ceil(0.5 / self._rates.bad_rate(self.belief.class_prior))
        runs = max(min(expected, int(self.costs.build / self.costs.run / 4)), 1)
        return Test((self.name(node),) * runs, why, until_failure=True)

    def settle(self, suspects: Suspects, conclusion: Conclusion) -> Test | Conclusion:
        if conclusion.status is Status.NO_GOOD:
            return conclusion
        return self._doubt_order() or self._doubt_good_side(suspects) or conclusion

    def _open(self, node: int) -> bool:
        tally = self.tested[node]
        return not tally.certain and len(tally.evidence.observations) < _MOST_FOR_A_DOUBT

    def _doubt_order(self) -> Test | None:
        """A pass where a failure was due is luck, a stale build, or a fault that came back."""
        rate = self._rates.bad_rate(self.belief.class_prior)
        why = "checking two results that disagree"
        for pair in _reversals(self.at):
            failing, passing = (self.tallies[n] for n in pair)
            if (1 - rate) ** passing.runs > 0.3 or failing.rate < rate / 2:
                continue
            if _more_often(failing, passing) < _SURE:
                stale = [n for n in pair if not self.tallies[n].evidence.clean]
                if stale:
                    return Test((self.name(stale[0]),), why, clean=True)
            elif open_ := [n for n in pair if self._open(n)]:
                return self.run(min(open_, key=lambda n: self.tallies[n].runs), why)
        return None

    def _doubt_good_side(self, suspects: Suspects) -> Test | None:
        """The fault may be rarer where it starts, which the model's one rate does not allow for."""
        fix = self.settings.find_fix
        good_end = self.graph.new if fix else OLD
        floor = min(int(max(self.costs.build / 2, 2.0) / self.costs.run), 12)
        good_side, bad_side = (suspects.before, suspects.after)[:: -1 if fix else 1]
        for n in good_side:
            tally = self.tested[n]
            if tally.hidden or not self._open(n):
                continue
            if tally.runs < floor:
                runs = (self.name(n),) * (floor - tally.runs)
                return Test(runs, "confirming the good side", until_failure=True)
            end = self.tallies.get(good_end)
            if tally.failures and end and end.passes and not end.failures:
                open_ = [m for m in (n, good_end, *bad_side) if self._open(m)]
                fewest = min(open_, key=lambda m: self.tested[m].runs)
                return self.run(fewest, "checking a failure on the good side")
        return None
