"""A list of binary releases, standing in for a repository. A version is where a hash would be."""

from collections.abc import Iterable, Mapping
from datetime import date
from itertools import pairwise
from pathlib import Path

from bisector.errors import InputError
from bisector.history.versions import upstream_version
from bisector.model import Commit
from bisector.storage import empty

_MIXED = " with the compiler of "
_MOST_LISTED = 40
"""An error names only so many releases, since an archive may have hundreds."""


def with_the_compiler_of(version: str, other: str) -> str:
    """Name a release that has another release's compiler in place of its own."""
    return f"{version}{_MIXED}{other}"


class Releases:
    """Answers the same questions as a clone does, for a straight line with the oldest first."""

    name, origin, shallow = "the list of releases", None, False

    def __init__(
        self,
        versions: Iterable[str],
        subject: str = "(a binary release)",
        details: Mapping[str, str] | None = None,
    ) -> None:
        """`details` has what the command that listed the versions printed after each."""
        self.versions, self._subject = list(versions), subject
        self._details = details or {}
        self.start = self.versions[0]
        """The older end of a search that names none."""
        self.stale: str | None = None
        """Why an earlier list is used, if one is."""

    def resolve(self, revision: str, where: str) -> str:
        """Give the listed version. A package's upstream version will do if only one has it."""
        if revision in self.versions:
            return revision
        if revision == "HEAD":
            return self.versions[-1]
        meant = [each for each in self.versions if upstream_version(each) == revision]
        if len(meant) == 1:
            return meant[0]
        near = [each for each in self.versions if each.startswith(revision[:2])]
        choices = meant or (self.versions if len(self.versions) <= _MOST_LISTED else near)
        known = ", ".join((choices or self.versions)[-_MOST_LISTED:])
        raise InputError(f"{where}: unknown release {revision!r}; choose from: {known}")

    def variables(self, version: str) -> dict[str, str]:
        """Give the variables that tell the steps which release to install."""
        version, _, compiler = version.partition(_MIXED)
        named = {"VERSION": version, "RELEASE": self._details.get(version)}
        named |= {"COMPILER_VERSION": compiler, "COMPILER_RELEASE": self._details.get(compiler)}
        return {name: value for name, value in named.items() if value}

    def between(self, old: str, new: str) -> list[list[str]]:
        span = self.versions[self._place(old) : self._place(new) + 1]
        return [[version, parent] for parent, version in pairwise(span)]

    def related(self, one: str, other: str) -> bool:
        return True

    def contains(self, commit: str, other: str) -> bool:
        return self._place(commit) >= self._place(other)

    def merge_base(self, one: str, other: str) -> str | None:
        return min(one, other, key=self._place)

    def newest_first(self, commits: Iterable[str]) -> list[str]:
        return sorted(commits, key=self._place, reverse=True)

    def first_parents(self, commit: str) -> list[str]:
        return self.versions[self._place(commit) :: -1]

    def parents(self, commit: str) -> list[str]:
        return self.first_parents(commit)[1:2]

    def tree(self, commit: str) -> str:
        """Identify the release's files, for the key of its build."""
        return " ".join(self.variables(commit).values())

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

    def _place(self, version: str) -> int:
        version = version.partition(_MIXED)[0]
        if version not in self.versions:
            raise InputError(f"the release {version} is no longer listed; bisect again without it")
        return self.versions.index(version)


class Unpacking:
    """`$SOURCE_DIR` for a release: an empty directory for the steps to download into."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.commit: str | None = None

    def check_out(self, commit: str, *, pristine: bool) -> None:
        empty(self.path)
        self.commit = commit
