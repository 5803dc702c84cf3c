"""Lists of expected failures, flakes and skips, in the format of Mesa's CI."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from bisector.suites.names import listed_name, normalised_name, parents_of
from bisector.suites.suite import EXPECTED_FAILURE

USUAL_STATUSES = ["fail", "crash", "timeout", "skip", "missing"]
_FLAKY_STATUSES = ["flake", "knownflake"]
STATUSES = [
    *USUAL_STATUSES,
    *_FLAKY_STATUSES,
    "warn",
    "incomplete",
    "pass",
    EXPECTED_FAILURE,
    "unexpectedpass",
]
_STATUS_OF_KIND = {"crash": "crash", "hang": "timeout"}
_ALSO_EXPECTED = {
    ("timeout", "fail"),
    ("timeout", "crash"),
    ("warn", "fail"),
    ("crash", "incomplete"),
    ("fail", "incomplete"),
}
"""A listed status, and an outcome that a results file with fewer words has for it."""


@dataclass(frozen=True)
class Lists:
    """A recipe's three lists. A name is a probe's, or a test's in either of piglit's spellings."""

    fails: Mapping[str, str] = field(default_factory=dict)
    flakes: tuple[re.Pattern[str], ...] = ()
    skips: tuple[re.Pattern[str], ...] = ()
    with_listed_subtests: frozenset[str] = frozenset()
    """The entry of any other test stands for its subtests too."""

    @property
    def skip_pattern(self) -> str:
        return "|".join(skip.pattern for skip in self.skips)

    def skipped(self, name: str, *, whole: bool = False) -> bool:
        """Return whether to leave it out. Pass `whole` for a probe, so that part is not enough."""
        return _any_matches(self.skips, name, whole)

    def flaky(self, probe: str, test: str) -> bool:
        """Return whether the probe, or its test, is listed as flaky."""
        name = test or probe
        return self._status(name) in _FLAKY_STATUSES or _any_matches(self.flakes, name, not test)

    def excuses(self, probe: str, test: str, outcome: str | None) -> bool:
        """Return whether the probe, or its test, is listed as flaky or as having this outcome."""
        if outcome == EXPECTED_FAILURE or self.flaky(probe, test):
            return True
        return outcome is not None and _is_expected(self._status(test or probe), outcome)

    def _status(self, name: str) -> str | None:
        if not self.fails:
            return None
        if status := self.fails.get(normalised_name(name)):
            return status
        for parent in map(normalised_name, parents_of(name)):
            if parent in self.fails and parent not in self.with_listed_subtests:
                return self.fails[parent]
        return None


def _is_expected(status: str | None, outcome: str) -> bool:
    if status is None or outcome == "pass":
        return False
    if {outcome, status} & {"skip", "missing"}:
        return status == outcome
    if "|" in outcome:  # The failure of a whole probe, whose name starts with its kind.
        return status in (_STATUS_OF_KIND.get(outcome.partition("|")[0], "fail"), EXPECTED_FAILURE)
    return status in (outcome, EXPECTED_FAILURE) or (status, outcome) in _ALSO_EXPECTED


def _any_matches(patterns: tuple[re.Pattern[str], ...], name: str, whole: bool) -> bool:
    if whole:
        return any(pattern.fullmatch(name) for pattern in patterns)
    spellings = {name, listed_name(name)} if patterns else set()
    as_ctest_writes_it = f"{name}.{name}"
    return any(
        any(map(pattern.search, spellings)) or pattern.fullmatch(as_ctest_writes_it)
        for pattern in patterns
    )
