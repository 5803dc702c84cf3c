"""Work out what else has to move when a package is put back, so that a view is consistent."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from bisector.bisecting.upgrades.lab import View
from bisector.installed.package import Need, Package

Lookup = Callable[[str, str], Package | None]
"""Describes a version of a package, or gives None if that cannot be had."""


class Dependencies:
    """The installed packages, and who provides and needs what among them."""

    def __init__(self, installed: Mapping[str, Package], lookup: Lookup) -> None:
        self._installed = installed
        self._lookup = lookup
        self._providers: dict[str, list[Package]] = defaultdict(list)
        self._users: dict[str, set[str]] = defaultdict(set)
        for package in installed.values():
            for name in {package.name, *package.provides}:
                self._providers[name].append(package)
            for need in (need for choice in package.needs for need in choice):
                self._users[need.name].add(package.name)

    def users_of(self, name: str) -> set[str]:
        """Name the installed packages that need this installed one."""
        package = self._installed.get(name)
        names = (name, *package.provides) if package else ()
        return {user for each in names for user in self._users[each]}

    def put_back(self, names: Sequence[str], state: View) -> View:
        """Give these packages, and those that have to follow, their versions in `state`.

        One that cannot be had stays as it is installed.
        """
        moved: dict[str, Package | None] = {}
        waiting = list(names)
        for name in waiting:  # The list grows as packages have to follow.
            if name in moved:
                continue
            version = state[name]
            package = self._lookup(name, version) if version else None
            if package or not version:
                moved[name] = package
                waiting += self._following(name, moved, state)
        return {name: state[name] for name in moved}

    def _following(
        self, name: str, moved: Mapping[str, Package | None], state: View
    ) -> Iterator[str]:
        """Yield what the package now lacks, and the installed packages that now lack it."""
        package = moved[name]
        for choice in package.needs if package else ():
            if not self._is_met(choice, moved):
                yield from self._would_meet(choice, state)[:1]
        for user in sorted(self.users_of(name) & (state.keys() - moved.keys())):
            needs = self._installed[user].needs
            if any(self._is_met(each, {}) and not self._is_met(each, moved) for each in needs):
                yield user

    def _is_met(self, choice: Sequence[Need], moved: Mapping[str, Package | None]) -> bool:
        for need in choice:
            staying = [each for each in self._providers[need.name] if each.name not in moved]
            if any(each.meets(need) for each in (*staying, *filter(None, moved.values()))):
                return True
        return False

    def _would_meet(self, choice: Sequence[Need], state: View) -> list[str]:
        """Name the packages whose old versions meet a need."""
        named = [need.name for need in choice if state.get(need.name)]
        if named or not any(".so" in need.name for need in choice):
            return named
        # A library is asked for by its file's name. The likely packages have a part of that name.
        stems = {need.name.partition(".so")[0].removeprefix("lib").lower()[:4] for need in choice}
        return [
            name
            for name, version in state.items()
            if version
            and any(stem in name.lower() for stem in stems)
            and (package := self._lookup(name, version))
            and any(map(package.meets, choice))
        ]
