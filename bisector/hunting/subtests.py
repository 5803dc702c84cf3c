"""Report a change of a piglit test once, and not for both the test and its subtests."""

from collections.abc import Collection, Mapping

from bisector.hunting.outcome import MISSING
from bisector.suites.names import parents_of
from bisector.suites.suite import ENDS_EARLY


def repeated_changes(changes: Mapping[str, Collection[str]]) -> set[str]:
    """Pick the changes that another one explains. Each test comes with its old and new outcomes.

    A subtest comes and goes with its test. A test fails and passes with its subtests.
    """
    repeated = set()
    for test, outcomes in changes.items():
        parent = next((name for name in parents_of(test) if name in changes), None)
        if parent is None:
            continue
        ends_early = any(outcome in ENDS_EARLY for outcome in changes[parent])
        if MISSING in outcomes:
            repeated.add(test)
        elif not ends_early:
            repeated.add(parent)
    return repeated
