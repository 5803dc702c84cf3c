"""Compare two builds test by test, for `check` and for `test --patch`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bisector.hunting.cause import Diagnosis, diagnose
from bisector.hunting.outcome import (
    MISSING,
    PASS,
    SKIP,
    count_outcomes,
    summarise,
    symptom_of,
)
from bisector.hunting.probes import MANY_SUSPECTS, affordable_runs, why_not_in_full
from bisector.hunting.records import TipOutcome
from bisector.hunting.runs import FreshRuns, ProbeRuns
from bisector.hunting.subtests import repeated_changes
from bisector.hunting.track import Behaviour, PendingBisection, Track, full_name
from bisector.model import Observation
from bisector.search.tally import by_chance
from bisector.suites.lists import Lists
from bisector.suites.suite import ENDS_EARLY

_RUNS_A_SIDE = 3
"""Each build gets this many runs if they are quick, so that a fault that comes and goes shows."""
_LUCK_OF_A_KNOWN_FLAKE = 0.002
"""A test that a hunt has seen flake counts as changed only if luck is less likely than this."""


@dataclass(frozen=True)
class Difference:
    """A probe or a test whose outcome is established to differ between the two builds."""

    test: str
    change: PendingBisection
    earlier: frozenset[str]
    """The outcomes of the older build."""


@dataclass
class Comparison:
    """What differs between two builds for one probe, and what fails without being new."""

    outcomes: list[TipOutcome] = field(default_factory=list)
    """Of every test, on the newer build."""
    differences: list[Difference] = field(default_factory=list)
    known: list[TipOutcome] = field(default_factory=list)
    flaky: list[TipOutcome] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Comparer:
    """Runs one probe on an older build and on the tip of `runs`, in turns."""

    def __init__(
        self, runs: ProbeRuns, old: str, lists: Lists, hunted: Mapping[str, Track]
    ) -> None:
        """`hunted` has what a hunt knows of the probe and its tests."""
        self._runs = runs
        self._old = old
        self._new = runs.tip
        self._probe = runs.recipe.probe.name
        self._chosen_test = runs.recipe.probe.selection.test
        self._lists = Lists() if self._chosen_test else lists
        self._hunted = hunted
        self.found = Comparison()
        """What is established so far, also after OutOfTime."""

    def compare(self) -> None:
        """Fill in `found`. Raises OutOfTime."""
        before, after = self._take_turns()
        tests = dict.fromkeys(test for run in (*after, *before) for test in run.tests)
        suspects = {}
        changes = {}
        for test in ["", *tests]:
            at_new = count_outcomes(after, test, self._usual(test))
            at_old = count_outcomes(before, test, self._usual(test))
            if not at_new:
                continue
            if at_new.keys() | at_old.keys() != {PASS} and test and self._lists.skipped(test):
                continue
            if test or not any(run.tests for run in after):
                self.found.outcomes.append(self._outcome(test, at_new, after))
            if at_old and at_old != at_new:
                changes[test] = {*at_old, *at_new}
            if suspect := self._sort_out(test, at_old, at_new, after):
                suspects[test] = suspect, at_old
        for test in repeated_changes(changes) - self._new_failures(suspects):
            suspects.pop(test, None)
        for test, (outcome, at_old) in suspects.items():
            self._look_into(test, outcome, at_old, after, many=len(suspects) > MANY_SUSPECTS)

    def _take_turns(self) -> tuple[list[Observation], list[Observation]]:
        whole, recipe = self._runs.whole, self._runs.recipe
        (first,) = whole.take(self._old, 1)
        cheap = min(_RUNS_A_SIDE, affordable_runs(first))
        for count in range(1, max(cheap, self._runs.space.options.repeat) + 1):
            before = whole.take(self._old, count)
            after = whole.take(self._new, count)
        if problem := why_not_in_full(recipe, after):
            stops_alike = after[0].tests and after[0].tests == before[0].tests
            self.found.problems += [] if stops_alike else [problem]
        return before, after

    def _new_failures(self, suspects: Mapping[str, tuple[str, Counter[str]]]) -> set[str]:
        """List the new tests that fail. No other change stands for them, since they are new."""
        return {test for test, (_, at_old) in suspects.items() if at_old.keys() == {MISSING}}

    def _sort_out(
        self, test: str, at_old: Counter[str], at_new: Counter[str], after: Sequence[Observation]
    ) -> str | None:
        """List the test as known or flaky if it is, or return an outcome that may be new."""
        both = at_old.keys() | at_new.keys()
        if both == {PASS} or not _matters(at_old, at_new):
            return None
        outcome = _most_increased(at_old, at_new)
        failures = at_new.keys() - {PASS}
        listed = bool(failures) and all(self._excused(test, each) for each in failures)
        varies = max(len(at_old), len(at_new), len(self._usual(test))) > 1
        if self._lists.flaky(self._probe, test) or (varies and at_old and outcome is None):
            self.found.flaky.append(self._outcome(test, at_new, after, flaky=True))
        elif not at_old and not listed and not failures <= self._usual(test).keys():
            name = full_name(self._probe, test)
            self.found.problems.append(f"{name} fails, and the base gives no verdict on it")
        elif listed or not at_old or outcome is None or _is_no_worse(at_old, outcome):
            self.found.known.append(self._outcome(test, at_new, after))
        else:
            return outcome
        return None

    def _look_into(
        self,
        test: str,
        outcome: str,
        at_old: Counter[str],
        after: Sequence[Observation],
        *,
        many: bool,
    ) -> None:
        """Run the test in turns on both builds, until it is a difference or a flake."""
        whole = self._runs.whole
        usual = Behaviour(self._old, self._old, at_old)
        has_to_be_listed = MISSING in (outcome, *at_old)  # A runner may refuse to run nothing.
        alone = bool(test) and not (many or has_to_be_listed or self._chosen_test)
        fresh = self._runs.of(test) if alone else whole
        diagnosis = diagnose(fresh.take, test, usual, self._new, outcome)
        if alone and diagnosis.cause != "code" and self._differs_in_the_suite(test, outcome):
            fresh, alone = whole, False
            diagnosis = diagnose(whole.take, test, usual, self._new, outcome)
        if diagnosis.cause != "code" or self._may_be_luck(fresh, test, diagnosis):
            self.found.flaky.append(self._outcome(test, diagnosis.at_tip, after, flaky=True))
            return
        # A pass is described by the failure that it replaces.
        example = fresh.take(self._old, 1)[0] if outcome == PASS else diagnosis.example
        change = PendingBisection(
            self._old,
            self._new,
            diagnosis.outcome,
            diagnosis.at_tip,
            alone,
            symptom_of(example, test) if example else None,
        )
        self.found.differences.append(Difference(test, change, frozenset(at_old)))

    def _differs_in_the_suite(self, test: str, outcome: str) -> bool:
        """Say whether two runs of the whole suite a side show what the test alone did not."""
        at_old, at_new = (
            count_outcomes(self._runs.whole.take(commit, 2), test, ())
            for commit in (self._old, self._new)
        )
        return not at_old[outcome] and at_new[outcome] == at_new.total()

    def _may_be_luck(self, fresh: FreshRuns, test: str, diagnosis: Diagnosis) -> bool:
        """Say whether a hunt has seen the outcome so often that these runs prove nothing."""
        usual, outcome, runs = (
            Counter(self._usual(test)),
            diagnosis.outcome,
            diagnosis.at_tip.total(),
        )
        if len(usual) < 2 or outcome not in usual:
            return False
        usual += count_outcomes(fresh.take(self._old, runs), test, usual)
        luck = by_chance(diagnosis.at_tip[outcome], runs, usual[outcome], usual.total())
        return luck > _LUCK_OF_A_KNOWN_FLAKE

    def _usual(self, test: str) -> Mapping[str, int]:
        return self._hunted[test].seen if test in self._hunted else {}

    def _excused(self, test: str, outcome: str) -> bool:
        return self._lists.excuses(self._probe, test, outcome)

    def _outcome(
        self, test: str, counts: Counter[str], runs: Sequence[Observation], *, flaky: bool = False
    ) -> TipOutcome:
        return TipOutcome.of(self._probe, test, "flaky" if flaky else summarise(counts), runs)


def _matters(at_old: Counter[str], at_new: Counter[str]) -> bool:
    """Say whether either build fails, or the newer one has stopped passing."""
    untested = {SKIP, MISSING}
    if at_new.keys() <= untested:
        return PASS in at_old
    return at_new.keys() != {PASS} or bool(at_old.keys() - untested - {PASS})


def _most_increased(at_old: Counter[str], at_new: Counter[str]) -> str | None:
    """Give the outcome that the newer build has more often, if any. A failure comes first."""
    more = at_new - at_old
    return max(more, key=lambda outcome: (outcome != PASS, more[outcome]), default=None)


def _is_no_worse(at_old: Counter[str], outcome: str) -> bool:
    """Say whether a test that used to crash or time out now merely fails."""
    return outcome in ("fail", "warn") and all(before in ENDS_EARLY for before in at_old)
