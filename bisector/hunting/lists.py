"""Lists of expected failures, flakes and skips, in the format of Mesa's CI."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bisector.errors import InputError
from bisector.hunting.outcome import MISSING, PASS, SKIP, failure_pattern
from bisector.probing.suites import listed_name
from bisector.recipe import Recipe
from bisector.recipe.fields import check_pattern, suggest

_USUAL_STATUSES = ["fail", "crash", "timeout", "skip", "missing"]
_STATUSES = [
    *_USUAL_STATUSES,
    "warn",
    "flake",
    "pass",
    "expectedfail",
    "unexpectedpass",
    "unexpectedimprovement(pass)",
    "knownflake",
]
_STATUS_OF_KIND = {"crash": "crash", "hang": "timeout"}
_ALSO_EXPECTED = {("timeout", "fail"), ("timeout", "crash"), ("warn", "fail")}
"""A listed status, and the outcome that a test has for it. JUnit has no timeout and no warning."""


@dataclass(frozen=True)
class Lists:
    """A recipe's three lists. A name is a probe's, or a test's in either of piglit's spellings."""

    fails: dict[str, str]
    flakes: list[re.Pattern[str]]
    skips: list[re.Pattern[str]]

    def skipped(self, name: str, *, whole: bool = False) -> bool:
        """Return whether to leave it out. Pass `whole` for a probe, so that part is not enough."""
        return _any_matches(self.skips, name, whole)

    def excuses(self, probe: str, test: str, outcome: str | None) -> bool:
        """Return whether the probe, or its test, is listed as flaky or as having this outcome."""
        name = test or probe
        if _any_matches(self.flakes, name, whole=not test):
            return True
        return outcome is not None and self._expects(name, outcome)

    def _expects(self, name: str, outcome: str) -> bool:
        status = self.fails.get(_normalised(name))
        if status is None or outcome == PASS:
            return False
        if outcome in (SKIP, MISSING) or status in (SKIP, MISSING):
            return status == outcome
        failure = failure_pattern(outcome)
        actual = _STATUS_OF_KIND.get(failure.signature.kind if failure else outcome, "fail")
        return status in (actual, "expectedfail") or (status, outcome) in _ALSO_EXPECTED


def _normalised(name: str) -> str:
    """Spell a name so that all the ways of writing it are equal."""
    return re.sub(r"[@/._]", "@", listed_name(name).lower())


def _any_matches(patterns: list[re.Pattern[str]], name: str, whole: bool) -> bool:
    find = re.fullmatch if whole else re.search
    return any(find(p, spelling) for p in patterns for spelling in {name, listed_name(name)})


def read_lists(recipe: Recipe) -> Lists:
    fails = {}
    for where, line in _lines(recipe, "fails"):
        name, comma, status = line.rpartition(",")
        if comma and re.fullmatch(r"[\d.]*", status.strip()):  # a results file has times too
            name, comma, status = name.rpartition(",")
        status = status.strip(' "').lower()
        if not comma or status not in _STATUSES:
            cure = suggest(status, _USUAL_STATUSES) if comma else "write NAME,Fail"
            raise InputError(f"{where}: no known status after a comma; {cure}")
        fails[_normalised(name.strip(' "'))] = status
    return Lists(fails, _patterns(recipe, "flakes"), _patterns(recipe, "skips"))


def _patterns(recipe: Recipe, key: str) -> list[re.Pattern[str]]:
    found = []
    for where, line in _lines(recipe, key):
        try:
            found.append(re.compile(check_pattern(line), re.IGNORECASE))
        except ValueError as error:
            raise InputError(f"{where}: {error}") from None
    return found


def _lines(recipe: Recipe, key: str) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each entry in the files under `hunt.KEY`."""
    for name in getattr(recipe.spec.hunt, key):
        path = recipe.document.home("hunt", key) / name
        try:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            recipe.document.fail(("hunt", key), f"{path}: {error.strerror}; correct the name")
        for number, line in enumerate(text.splitlines(), 1):
            if (line := line.strip()) and not line.startswith("#"):
                if "\0" in line or "\ufffd" in line:
                    raise InputError(f"{path}:{number}: not UTF-8 text; save it as UTF-8")
                yield f"{path}:{number}", line
