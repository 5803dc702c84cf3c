"""Measure, verify and prune the store."""

from contextlib import suppress
from dataclasses import dataclass, replace

from bisector.building.objects import DamagedError
from bisector.building.store import Build, Store


@dataclass(frozen=True)
class Holding:
    """One build, and the room that it would take by itself."""

    build: Build
    commits: list[str]
    bytes: int


def _objects_of(store: Store, build: Build) -> set[str]:
    """Raises DamagedError."""
    return set() if build.evicted else store.objects.contents(build.manifests.values())


def holdings(store: Store) -> list[Holding]:
    sizes, found = store.objects.sizes(), []
    for build in store.every_build():
        size = 0
        with suppress(DamagedError):
            size = sum(sizes.get(name, 0) for name in _objects_of(store, build))
        found.append(Holding(build, store.commits_of(build.key), size))
    return found


def verify(store: Store) -> int:
    """Hash every file, and let go of the builds with a damaged one. Returns how many they are."""
    store.objects.drop_damaged()
    sizes, damaged = store.objects.sizes(), 0
    for build in store.every_build():
        with suppress(DamagedError):
            if _objects_of(store, build) <= sizes.keys():
                continue
        store.add(replace(build, evicted=True))
        damaged += 1
    return damaged


def prune(store: Store, limit: int) -> int:
    """Drop the files of the oldest builds until the rest fit. Returns the bytes freed.

    The builds' records stay, and with them what was observed, so a finished bisection stays so.
    """
    sizes = store.objects.sizes()
    if sum(sizes.values()) <= limit:
        return 0
    builds = store.every_build()
    kept = {name for build in builds for name in build.descriptive_objects}
    for build in reversed(builds):
        with suppress(DamagedError):
            wanted = kept | _objects_of(store, build)
            if sum(sizes.get(name, 0) for name in wanted) <= limit:
                kept = wanted
                continue
        if build.manifests and not build.evicted:
            store.add(replace(build, evicted=True))
    for name in sizes.keys() - kept:
        store.objects.drop(name)
    return sum(sizes[name] for name in sizes.keys() - kept)
