"""Lists of expected failures, flakes and skips, in the format of Mesa's CI."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bisector.errors import InputError
from bisector.hunting.outcome import MISSING, PASS, SKIP
from bisector.probing.suites import listed_name
from bisector.recipe import Recipe
from bisector.recipe.fields import check_pattern, suggest

_STATUSES = ["fail", "crash", "timeout", "skip", "missing", "warn", "flake", "pass"]
_STATUSES += ["expectedfail", "unexpectedpass", "unexpectedimprovement(pass)", "knownflake"]


@dataclass(frozen=True)
class Lists:
    """A name is a probe's, or a test's in either of piglit's spellings."""

    fails: dict[str, str]
    flakes: list[re.Pattern[str]]
    skips: list[re.Pattern[str]]

    def skipped(self, name: str, *, whole: bool = False) -> bool:
        """A probe's name has to match `whole`, since the patterns are written for tests."""
        return _any_matches(self.skips, name, whole)

    def flaky(self, name: str, *, whole: bool = False) -> bool:
        return _any_matches(self.flakes, name, whole)

    def expects(self, name: str, word: str) -> bool:
        status = self.fails.get(_plain(name))
        if status is None or word == PASS:
            return False
        if word in (SKIP, MISSING) or status in (SKIP, MISSING):
            return status == word
        actual = {"crash": "crash", "hang": "timeout"}.get(word.partition("|")[0], "fail")
        # JUnit has no word for a timeout.
        return actual == status or status == "expectedfail" or (status, word) in _ALIKE


_ALIKE = {("timeout", "fail"), ("timeout", "crash"), ("warn", "fail")}


def _plain(name: str) -> str:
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
        if not comma or (status := status.strip(' "').lower()) not in _STATUSES:
            cure = suggest(status, _STATUSES[:5]) if comma else "write NAME,Fail"
            raise InputError(f"{where}: no known status after a comma; {cure}")
        fails[_plain(name.strip(' "'))] = status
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
