"""Compare two builds test by test, for `check` and for `test --patch`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from bisector.building.builds import Builds
from bisector.hunting.branches import copy_of, database_of
from bisector.hunting.changes import establish, go_together, repeated_changes
from bisector.hunting.metric_tracker import measure
from bisector.hunting.news import Check
from bisector.hunting.outcome import (
    MISSING,
    PASS,
    SKIP,
    Counts,
    RunOutcome,
    count_outcomes,
    is_excused,
    summarise,
)
from bisector.hunting.records import TipOutcome
from bisector.hunting.runs import ProbeRuns
from bisector.hunting.track import Behaviour, PendingBisection, Track
from bisector.model import Event
from bisector.recipe import Recipe
from bisector.search.tally import by_chance
from bisector.suites.lists import Lists
from bisector.suites.suite import ENDS_EARLY
from bisector.text import counted
from bisector.workspace.workspace import Workspace

_RUNS_A_SIDE = 3
"""Each build gets this many runs if they are quick, so that a fault that comes and goes shows."""
_LUCK_OF_A_KNOWN_FLAKE = 0.002
"""A test that a hunt has seen flake counts as changed only if luck is less likely than this."""


class Difference(NamedTuple):
    """A probe or a test whose outcome is established to differ between the two builds."""

    test: str
    change: PendingBisection
    earlier: frozenset[RunOutcome]
    """The outcomes of the older build."""


class Comparer:
    """Runs one probe on a check's base and tip, in turns. What has not changed goes into it."""

    def __init__(
        self, runs: ProbeRuns, check: Check, lists: Lists, hunted: Mapping[str, Track]
    ) -> None:
        """`hunted` has what a hunt knows of the probe and its tests."""
        self.runs = runs
        self._check = check
        self._lists = Lists() if runs.recipe.probe.selection.test else lists
        self._hunted = hunted
        self.differences: list[Difference] = []
        """What is established so far, also after OutOfTime."""
        self.is_slower = False

    def run(self) -> None:
        """Compare the outcomes and the metric. Raises OutOfTime."""
        self.compare()
        runs, base, tip = self.runs, self._check.base, self._check.tip
        has_metric = runs.recipe.probe.spec.metric and runs.whole.take(tip, 1)[0].symptom.passed
        if has_metric and (measured := measure(runs.whole.tester, base, tip, baseline=base)):
            self._check.metrics[runs.name] = measured.ratio
            self.is_slower = measured.moved == "worse" and not self._lists.flaky(runs.name, "")
        changes = counted(len(self.differences), "change")
        runs.space.progress(Event("done", f"compared {runs.name}: {changes}"))

    def compare(self) -> None:
        """Compare the outcomes. Raises OutOfTime."""
        runs, check = self.runs, self._check
        for count in range(1, runs.count_for(check.base, _RUNS_A_SIDE) + 1):
            before, after = runs.whole.take(check.base, count), runs.whole.take(check.tip, count)
        stops_alike = after[0].tests and after[0].tests == before[0].tests
        if (problem := runs.why_not_in_full(after)) and not stops_alike:
            check.problems.append(problem)

        suspects = {}
        changes = {}
        for test in ["", *dict.fromkeys(test for run in (*after, *before) for test in run.tests)]:
            at_new = count_outcomes(after, test, self._usual(test))
            at_old = count_outcomes(before, test, self._usual(test))
            always_passes = at_new.keys() | at_old.keys() == {PASS}
            if not at_new or (test and not always_passes and self._lists.skipped(test)):
                continue
            at_tip = TipOutcome.of(runs.name, test, summarise(at_new), after)
            if test or not any(run.tests for run in after):
                check.outcomes.append(at_tip)
            if at_old and at_old != at_new:
                changes[test] = {*at_old, *at_new}
            if _matters(at_old, at_new) and (outcome := self._sort_out(at_tip, at_old, at_new)):
                suspects[test] = at_old, outcome
        for test in repeated_changes(changes) & suspects.keys():
            at_old, _ = suspects[test]
            if at_old.keys() != {MISSING}:  # No other change stands for a new test that fails.
                del suspects[test]

        together = go_together(runs, list(suspects))
        for test, (at_old, outcome) in suspects.items():
            usual = Behaviour(check.base, check.base, at_old)
            cause, change = establish(runs, test, usual, outcome, together=together)
            if cause == "code" and not self._may_be_luck(test, change):
                self.differences.append(Difference(test, change, frozenset(at_old)))
            else:
                check.flaky.append(TipOutcome.of(runs.name, test, "flaky", after))

    def _sort_out(
        self, at_tip: TipOutcome, at_old: Counter[RunOutcome], at_new: Counter[RunOutcome]
    ) -> RunOutcome | None:
        """List the test as known or flaky if it is, or return an outcome that may be new."""
        probe, test, lists = at_tip.probe, at_tip.test or "", self._lists
        outcome = _most_increased(at_old, at_new)
        failures = at_new.keys() - {PASS}
        listed = bool(failures) and all(is_excused(lists, probe, test, each) for each in failures)
        varies = max(len(at_old), len(at_new), len(self._usual(test))) > 1
        if lists.flaky(probe, test) or (varies and at_old and outcome is None):
            self._check.flaky.append(replace(at_tip, outcome="flaky"))
        elif not at_old and not listed and not failures <= self._usual(test).keys():
            self._check.problems.append(f"{at_tip.name} fails, and the base gives no verdict on it")
        elif listed or not at_old or outcome is None or _is_no_worse(at_old, outcome):
            self._check.known.append(at_tip)
        else:
            return outcome
        return None

    def _may_be_luck(self, test: str, change: PendingBisection) -> bool:
        """Say whether a hunt has seen the outcome so often that these runs prove nothing."""
        usual, outcome = Counter(self._usual(test)), change.outcome
        count = sum(change.seen.values())
        if len(usual) < 2 or outcome not in usual:
            return False
        at_old = self.runs.of(test if change.alone else "").take(change.old, count)
        usual += count_outcomes(at_old, test, usual)
        luck = by_chance(change.seen[outcome], count, usual[outcome], usual.total())
        return luck > _LUCK_OF_A_KNOWN_FLAKE

    def _usual(self, test: str) -> Counts:
        return self._hunted[test].seen if test in self._hunted else {}


def comparers_for(
    space: Workspace, builds: Builds, probes: list[Recipe], check: Check, lists: Lists, target: str
) -> list[Comparer]:
    """Prepare each probe's runs, with the base as the reference and in the hunt's epoch.

    That is the hunt of the recipe's branch, whose tip is `target`. None of its history is changed.
    """
    comparers = []
    with copy_of(database_of(space, target, claim=False)) as database:
        for recipe in probes:
            hunted = database.tracks(recipe.probe.name)
            track = Track.starting_at(check.base, recipe.probe.name)
            if "" in hunted:
                track.epoch = hunted[""].epoch
            runs = ProbeRuns(space, builds, recipe, track, check.tip)
            comparers.append(Comparer(runs, check, lists, hunted))
    return comparers


def _matters(at_old: Counter[RunOutcome], at_new: Counter[RunOutcome]) -> bool:
    """Say whether either build fails, or the newer one has stopped passing."""
    untested = {SKIP, MISSING}
    if at_new.keys() <= untested:
        return PASS in at_old
    return at_new.keys() != {PASS} or bool(at_old.keys() - untested - {PASS})


def _most_increased(at_old: Counter[RunOutcome], at_new: Counter[RunOutcome]) -> RunOutcome | None:
    """Give the outcome that the newer build has more often, if any. A failure comes first."""
    more = at_new - at_old
    return max(more, key=lambda outcome: (outcome != PASS, more[outcome]), default=None)


def _is_no_worse(at_old: Counter[RunOutcome], outcome: RunOutcome) -> bool:
    """Say whether a test that used to crash or time out now merely fails."""
    return outcome in ("fail", "warn") and all(before in ENDS_EARLY for before in at_old)
