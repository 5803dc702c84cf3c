"""Establish that a probe or a test differs between an old commit and the tip, and bisect that.

A night and a check pick their suspects in their own ways, and both come here with them. Both
establish all of a probe's changes before they bisect any.
"""

from collections.abc import Collection, Mapping, Sequence, Set
from functools import partial

from bisector.hunting.cause import Diagnosis, diagnose
from bisector.hunting.locate import locate_change
from bisector.hunting.news import Night
from bisector.hunting.outcome import MISSING, PASS, RunOutcome, count_outcomes
from bisector.hunting.records import CodeChange
from bisector.hunting.runs import ProbeRuns
from bisector.hunting.track import Behaviour, PendingBisection
from bisector.suites.names import parents_of
from bisector.suites.suite import ENDS_EARLY
from bisector.testing.health import WedgedError
from bisector.testing.observer import Observer

_START_SECONDS = 0.1
"""What a run costs besides its own time: its build is put in place, and it is recorded."""


def go_together(runs: ProbeRuns, tests: Sequence[str]) -> bool:
    """Say whether one run of the whole suite takes less time than these tests do one by one."""
    tests = [test for test in tests if test]
    if len(tests) < 2 or runs.recipe.probe.selection.test:
        return False
    (whole,), (alone,) = runs.whole.take(runs.tip, 1), runs.of(tests[0]).take(runs.tip, 1)
    return whole.seconds + _START_SECONDS <= len(tests) * (alone.seconds + _START_SECONDS)


def repeated_changes(changes: Mapping[str, Collection[RunOutcome]]) -> set[str]:
    """Pick the changes that another one explains. Each test comes with its old and new outcomes.

    A piglit subtest comes and goes with its test. A test fails and passes with its subtests.
    """
    repeated = set()
    for test, outcomes in changes.items():
        parent = next((name for name in parents_of(test) if name in changes), None)
        if parent is None:
            continue
        if MISSING in outcomes:
            repeated.add(test)
        elif not any(outcome in ENDS_EARLY for outcome in changes[parent]):
            repeated.add(parent)
    return repeated


def establish(
    runs: ProbeRuns, test: str, usual: Behaviour, outcome: RunOutcome, *, together: bool
) -> Diagnosis:
    """Find out why the tip shows the outcome. Raises OutOfTime.

    A test runs alone, unless the suspects go `together` or only its suite shows the change.
    """
    # A runner may refuse to run a test that the old commit does not have.
    if test and not (together or MISSING in usual.seen or runs.recipe.probe.selection.test):
        found = _diagnose(runs, test, usual, outcome, alone=True)
        if found.cause == "code" or not _suite_shows_more(runs, test, found.change):
            return found
    return _diagnose(runs, test, usual, outcome, alone=False)


def bisect_change(
    runs: ProbeRuns, test: str, change: PendingBisection, earlier: Set[RunOutcome], night: Night
) -> CodeChange:
    """Bisect a change from the `earlier` outcomes. Raises OutOfTime.

    The night's culprits so far are tried first, since one commit often breaks several probes.
    """
    results = [each.result for each in night.changes]
    likely = [result.culprit for result in results if result.culprit and not result.project]
    result = locate_change(runs, test, change, earlier, likely)
    return CodeChange(runs.name, test or None, result, change.kind, alone=change.alone)


def _suite_shows_more(runs: ProbeRuns, test: str, alone: PendingBisection) -> bool:
    """Say whether two runs of the whole suite show a change that the test alone did not."""

    def count_in_the_suite(commit: str) -> int:
        return count_outcomes(runs.whole.take(commit, 2), test, ())[alone.outcome]

    if count_in_the_suite(alone.new) < 2:
        return False
    return alone.outcome not in alone.seen or not count_in_the_suite(alone.old)


def _diagnose(
    runs: ProbeRuns, test: str, usual: Behaviour, outcome: RunOutcome, *, alone: bool
) -> Diagnosis:
    """Find the cause. A wedged device looks like a new machine, unless `recover` cures it."""
    fresh = runs.of(test if alone else "")
    diagnose_with = partial(
        diagnose, test=test, usual=usual, tip=runs.tip, outcome=outcome, alone=alone
    )
    if runs.recipe.spec.recover and list(usual.seen) == [PASS]:
        space, commits = runs.space, (usual.since, usual.last, runs.tip)
        take = partial(fresh.take, tester=Observer(space, fresh.tester.conditions, among=commits))
        drops = space.journal.drops
        try:
            diagnosis = diagnose_with(take)
            if drops == space.journal.drops:
                return diagnosis
            fresh.forget()
            return diagnose_with(take)
        except WedgedError:
            fresh.forget()
    return diagnose_with(fresh.take)
