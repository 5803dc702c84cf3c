"""This machine's packages as they are, and as its log says that they were."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bisector.bisecting.upgrades.lab import View
from bisector.installed.package import Manager, Package, version_key
from bisector.installed.upgrade_log import PackageChange, Transaction
from bisector.triaging.dependencies import Dependencies
from bisector.triaging.shelf import PackageFile, Shelf
from bisector.triaging.trees import TreePlan, files_of
from bisector.triaging.usage import Usage

_CANNOT_BE_SWAPPED = re.compile(
    r"linux(-(image|modules|signed|kbuild|generic|lts|zen|hardened|rt|cachyos).*)?"
    r"|kernel(-(core|modules|default|longterm|uki).*)?|.*(firmware|microcode|-ucode).*"
    r"|.*-dkms|a?kmod-.+|.*-kmp-.*|.*nvidia.*|libcuda1.*|libnvcuvid.*"
)
"""The kernel, its modules and firmware, and the libraries that must match NVIDIA's module."""
_OF_A_DRIVER = re.compile(
    "opencl|ocl|icd|mesa|gallium|llvm|clang|clc|spirv|comgr|hsa|rocm|amd|igc|igd|intel|drm|pocl",
    re.IGNORECASE,
)
_C_LIBRARIES = ("libc6", "glibc")
_MANY_USERS = 15
"""A package that more others need is a part of the base system, and seldom the cause."""
_STEPS_ONE_BY_ONE = 8
"""After so many steps back in time, each is twice as long as the last."""


class Moment(NamedTuple):
    """The packages as they were before a transaction."""

    time: datetime
    state: View


class Unavailable(Exception):
    """A package of a view cannot be had."""


class Machine:
    def __init__(self, manager: Manager, transactions: Sequence[Transaction], shelf: Shelf) -> None:
        self.manager = manager
        self.shelf = shelf
        self.installed = manager.installed()
        self.dependencies = Dependencies(self.installed, self._describe)
        self._altered: dict[str, set[str]] = {}
        # Before its C library was installed, there was no system to run anything.
        starts = [
            n + 1
            for n, transaction in enumerate(transactions)
            for name, change in transaction.changes.items()
            if name in _C_LIBRARIES and change.old is None
        ]
        self.transactions = transactions[max(starts, default=0) :]
        self.changed = {name for each in self.transactions for name in each.changes}

    def version_of(self, name: str) -> str | None:
        return self.installed[name].version if name in self.installed else None

    def moments(self, usage: Usage) -> list[Moment]:
        """List the moments to go back to, newest first. The last is the start of the log."""
        state: dict[str, str | None] = {}
        relevant: list[Moment] = []
        for transaction in reversed(self.transactions):
            changes = [c for c in transaction.changes.values() if not cannot_be_swapped(c.name)]
            state |= {change.name: change.old for change in changes}
            is_used = any(self.is_used(c.name, usage) or not c.new for c in changes)
            if is_used or transaction is self.transactions[0] or not relevant:
                differing = {n: old for n, old in state.items() if old != self.version_of(n)}
                if differing and not (relevant and relevant[-1].state == differing):
                    relevant.append(Moment(transaction.time, differing))
        places = {*range(_STEPS_ONE_BY_ONE), len(relevant) - 1}
        places |= {_STEPS_ONE_BY_ONE + 2**power for power in range(len(relevant).bit_length())}
        return [moment for place, moment in enumerate(relevant) if place in places]

    def suspects(self, state: View, usage: Usage) -> tuple[list[str], list[str]]:
        """Give the likely suspects, and then all of them. Each list starts with the likeliest."""
        missed = {name for name in state if self._is_missed(name, state, usage)}
        used = {name for name in state if self.is_used(name, usage)}
        base = {name for name in state if len(self.dependencies.users_of(name)) > _MANY_USERS}
        likely = missed | {name for name in used - base if state[name]}

        def rank(name: str) -> tuple[bool, ...]:
            is_of_a_driver = _OF_A_DRIVER.search(name) is not None
            return name in likely, name in missed, name in used, is_of_a_driver

        everything = sorted(sorted(state), key=rank, reverse=True)
        return everything[: len(likely)], everything

    def not_swapped(self) -> list[PackageChange]:
        """List what has changed that no view can put back."""
        changes: dict[str, PackageChange] = {}
        for transaction in self.transactions:
            for name, change in transaction.changes.items():
                if cannot_be_swapped(name):
                    changes[name] = change._replace(old=changes.pop(name, change).old)
        return [change for change in reversed(changes.values()) if change.old != change.new]

    def versions_between(self, names: Iterable[str], good: str, bad: str) -> list[str]:
        """List the versions that all of these packages have, from just after `good` on."""
        shared = set.intersection(*(self.shelf.versions(name) for name in names))
        low, high = sorted(map(version_key, (good, bad)))
        between = [version for version in shared if low < version_key(version) < high]
        return sorted(between, key=version_key, reverse=version_key(good) == high)

    def plan(self, view: View, usage: Usage) -> TreePlan:
        """Get and unpack the view's packages. Raises Unavailable."""
        layers = []
        for name, version in view.items():
            if version and not (file := self._file(name, version)):
                raise Unavailable(f"{name} {version} cannot be had")
            if version and file:
                layers.append(str(self.shelf.unpacked(file)))
        replaced = sorted(view.keys() & self.installed.keys())
        return TreePlan(
            tuple(layers),
            tuple(path for name in replaced for path in self._files.get(name, ())),
            tuple(path for name in replaced for path in sorted(self.altered(name))),
            usage.folders,
            usage.programs,
        )

    def altered(self, name: str) -> set[str]:
        if name not in self._altered:
            self._altered[name] = self.manager.altered(name) if name in self.installed else set()
        return self._altered[name]

    @cached_property
    def _files(self) -> Mapping[str, list[str]]:
        return self.manager.files(sorted(self.changed & self.installed.keys()))

    def is_used(self, name: str, usage: Usage) -> bool:
        return usage.touches(self._files.get(name, ()))

    def _is_missed(self, name: str, state: View, usage: Usage) -> bool:
        """Say whether the program looked in vain for a file or folder of this removed package."""
        version = state[name]
        file = self._file(name, version) if version and name not in self.installed else None
        files = list(files_of(self.shelf.unpacked(file))) if file else []
        return usage.touches({*files, *(str(Path(path).parent) for path in files)})

    def _file(self, name: str, version: str) -> PackageFile | None:
        source = self.installed[name].source if name in self.installed else ""
        return self.shelf.get(name, version, source)

    def _describe(self, name: str, version: str) -> Package | None:
        file = self._file(name, version)
        return file.package if file else None


def cannot_be_swapped(name: str) -> bool:
    return _CANNOT_BE_SWAPPED.fullmatch(name.partition(":")[0]) is not None
