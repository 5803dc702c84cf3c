"""Lists of expected failures, flakes and skips, in the format of Mesa's CI."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from bisector.suites.names import PIGLIT, listed_name, normalised_name, parents_of, same_test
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
    """The status of each name, as the list spells it."""
    flakes: tuple[re.Pattern[str], ...] = ()
    skips: tuple[re.Pattern[str], ...] = ()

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
        return outcome is not None and _is_expected(self._status(test or probe), outcome, test)

    @property
    def key(self) -> list[object]:
        """List what the key of a run needs of the expected failures and the flakes.

        A name is there in its normalised form, as in the keys that are stored already. That is
        enough for piglit's tests. It is also there in full if another name may have that form.
        """
        statuses = {normalised_name(name): status for name, status in self.fails.items()}
        key: list[object] = [statuses, [each.pattern for each in self.flakes]]
        in_full = {name: status for name, status in self.fails.items() if self._is_ambiguous(name)}
        return [*key, in_full] if in_full else key

    def _is_ambiguous(self, name: str) -> bool:
        if not all(same_test(name, other) for other in self._names[normalised_name(name)]):
            return True
        is_piglits = name.startswith(PIGLIT) or "@" in name or "/" in name
        return not is_piglits and ("_" in name or name != name.lower())

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        """Group the listed names by their normalised form, since a list can be very long."""
        names: dict[str, list[str]] = {}
        for name in self.fails:
            names.setdefault(normalised_name(name), []).append(name)
        return names

    @cached_property
    def _with_listed_subtests(self) -> set[str]:
        """The entry of any other test stands for its subtests too."""
        paths = (re.split("[@/]", listed_name(name)) for name in self.fails)
        return {
            normalised_name("@".join(groups[:length]))
            for groups in paths
            for length in range(1, len(groups))
        }

    def _status(self, name: str) -> str | None:
        if not self.fails:
            return None
        for test in (name, *parents_of(name)):
            normalised = normalised_name(test)
            if test == name or normalised not in self._with_listed_subtests:
                for listed in reversed(self._names.get(normalised, [])):
                    if same_test(listed, test):
                        return self.fails[listed]
        return None


def _is_expected(status: str | None, outcome: str, test: str) -> bool:
    if status is None or outcome == "pass":
        return False
    if {outcome, status} & {"skip", "missing"}:
        return status == outcome
    if not test:  # A whole probe's outcome comes from no results file.
        return status in (outcome, EXPECTED_FAILURE)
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
