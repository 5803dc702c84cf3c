"""The two ends of a search, and which of them is the good one."""

from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


def good_and_bad(older: T, newer: T, *, find_fix: bool) -> tuple[T, T]:
    """Put what belongs to the two ends in the order good, bad."""
    return (newer, older) if find_fix else (older, newer)


def older_and_newer(good: T, bad: T, *, find_fix: bool) -> tuple[T, T]:
    """Put what belongs to the two ends in the order of history."""
    return (bad, good) if find_fix else (good, bad)


@dataclass(frozen=True)
class Span:
    """The older end is the good one, unless the search is for a fix."""

    older: str
    newer: str
    find_fix: bool = False

    @classmethod
    def between(cls, good: str, bad: str, *, find_fix: bool) -> "Span":
        older, newer = older_and_newer(good, bad, find_fix=find_fix)
        return cls(older, newer, find_fix)

    @property
    def good(self) -> str:
        return good_and_bad(self.older, self.newer, find_fix=self.find_fix)[0]

    @property
    def bad(self) -> str:
        return good_and_bad(self.older, self.newer, find_fix=self.find_fix)[1]

    @property
    def find(self) -> str:
        """The value of `--find`."""
        return "fix" if self.find_fix else "regression"
