"""A list of binary releases, standing in for a repository. A version is where a hash would be."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import pairwise
from pathlib import Path

from bisector.errors import InputError
from bisector.model import Commit
from bisector.storage import empty


class Releases:
    """Answers the same questions as a clone does, for a straight line with the oldest first."""

    name, origin, stale, shallow = "source.releases", None, None, False

    def __init__(self, versions: Sequence[str], subject: str = "(a binary release)") -> None:
        self.versions, self._subject = list(versions), subject

    def resolve(self, revision: str, where: str) -> str:
        if revision not in (*self.versions, "HEAD"):
            known = ", ".join(self.versions)
            raise InputError(f"{where}: unknown release {revision!r}; choose from: {known}")
        return revision if revision in self.versions else self.versions[-1]

    def between(self, old: str, new: str) -> list[list[str]]:
        span = self.versions[self.versions.index(old) : self.versions.index(new) + 1]
        return [[version, parent] for parent, version in pairwise(span)]

    def related(self, one: str, other: str) -> bool:
        return True

    def contains(self, commit: str, other: str) -> bool:
        return self.versions.index(commit) >= self.versions.index(other)

    def first_parents(self, commit: str) -> list[str]:
        return self.versions[self.versions.index(commit) :: -1]

    def parents(self, commit: str) -> list[str]:
        return self.first_parents(commit)[1:2]

    def tree(self, commit: str) -> str:
        return commit

    def description(self, commit: str) -> str:
        return commit

    def day(self, commit: str) -> date:
        """A release has no date, and counts as new."""
        return date.today()

    def landmarks(self, old: str, new: str, paths: Iterable[str]) -> list[str]:
        return [line[0] for line in self.between(old, new)]

    def has(self, commit: str, path: str) -> bool:
        return False

    def text(self, commit: str, path: str) -> str | None:
        return None

    def describe(self, hashes: Iterable[str]) -> dict[str, Commit]:
        return {version: Commit(version, self._subject, "", "") for version in hashes}

    def changed_files(self, hashes: Iterable[str]) -> dict[str, list[str]]:
        return {}


class Unpacking:
    """`$SOURCE_DIR` for a release: an empty directory for the steps to download into."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.commit: str | None = None

    def check_out(self, commit: str, *, pristine: bool) -> None:
        empty(self.path)
        self.commit = commit
