"""Find which of a recipe's eras cover a commit."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from bisector.history import Releases, Repository
from bisector.recipe import Recipe
from bisector.recipe.schema import WhenSpec
from bisector.toolchains.requirements import parse_version, within

_MOST_LANDMARKS = 40
"""A range is surveyed at this many commits. One that is missed still gets a toolchain that fits."""


@dataclass(frozen=True)
class EraMatch:
    """The eras that cover one commit."""

    numbers: tuple[int, ...] = ()
    captured: tuple[tuple[str, str], ...] = ()
    """What the named groups of their `contains` patterns found in the commit's files."""


class Eras:
    """One recipe's eras, over one history."""

    def __init__(self, recipe: Recipe, history: Repository | Releases) -> None:
        self._conditions = [era.when for era in recipe.spec.build.eras]
        self._history = history
        self._variables = recipe.variables
        self._day = cache(history.day)
        self._revisions = {
            revision: history.resolve(revision, recipe.document.where("build", "eras", n, "when"))
            for n, when in enumerate(self._conditions)
            for revision in filter(None, (when.before, when.after))
        }

    def match(self, commit: str) -> EraMatch:
        @cache
        def read(path: str) -> str:
            return self._history.text(commit, path) or ""

        numbers = []
        captured: dict[str, str] = {}
        for number, when in enumerate(self._conditions):
            groups = _search(when, read) if variables_match(when, self._variables) else None
            if groups is not None and self._covers(when, commit):
                numbers.append(number)
                captured |= groups
        return EraMatch(tuple(numbers), tuple(captured.items()))

    def landmarks(self, older: str, newer: str) -> list[str]:
        """List the ends, and between them the commits at which the eras are likely to change."""
        history = self._history
        paths = {
            path
            for when in self._conditions
            for path in (*when.contains, *when.lacks, *when.version_in, when.has, when.missing)
        }
        between = history.landmarks(older, newer, filter(None, paths))
        between = between[:: len(between) // _MOST_LANDMARKS + 1]
        for revision in self._revisions.values():
            if history.contains(newer, revision) and not history.contains(older, revision):
                between += [*history.parents(revision)[:1], revision]
        return list(dict.fromkeys([older, *sorted(between, key=self._day), newer]))

    def _covers(self, when: WhenSpec, commit: str) -> bool:
        history = self._history
        if when.has and not history.has(commit, when.has):
            return False
        if when.missing and history.has(commit, when.missing):
            return False
        if when.before and history.contains(commit, self._revisions[when.before]):
            return False
        if when.after and not history.contains(commit, self._revisions[when.after]):
            return False
        return when.older_than is None or self._day(commit) < when.older_than


def variables_match(when: WhenSpec, variables: dict[str, str]) -> bool:
    return all(re.fullmatch(want, variables.get(name, "")) for name, want in when.vars.items())


def _search(when: WhenSpec, read: Callable[[str], str]) -> dict[str, str] | None:
    """Return the patterns' named groups, or None if a file is not as the conditions say."""
    for path, pattern in when.lacks.items():
        if re.search(pattern, read(path), re.MULTILINE):
            return None
    for path, bounds in when.version_in.items():
        version = parse_version(read(path))
        if not version or not within(version, bounds):
            return None
    groups: dict[str, str] = {}
    for path, pattern in when.contains.items():
        found = re.search(pattern, read(path), re.MULTILINE)
        if found is None:
            return None
        groups |= found.groupdict("")
    return groups
