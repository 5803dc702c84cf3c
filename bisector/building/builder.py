"""Find a commit's build in the store, or say what must be built to have it."""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisector.building.objects import DamagedError, identity
from bisector.building.stack import Focus, Stack
from bisector.building.steps import Steps
from bisector.building.store import Build, Store
from bisector.building.target import OWN, Order, Target, places
from bisector.building.toolchain import system_stamp
from bisector.building.upkeep import verify
from bisector.building.workshop import Workshop
from bisector.errors import InputError
from bisector.history import Clone, History, Releases, Unpacking, Worktree
from bisector.model import Symptom
from bisector.recipe import Recipe
from bisector.text import fingerprint

Orders = Generator[Order, Build, Build]
"""Yields what is to be built, is sent how that went, and returns the commit's build."""


class Builder:
    """A commit's build is its own, or for a stack the sum of its projects' builds."""

    def __init__(self, recipe: Recipe, work: Path, *, jobs: int, marks: Mapping[str, str]) -> None:
        """`marks` are variables that every process started from here must carry."""
        self.stack, self.places = Stack(recipe, work, jobs, marks), places(work)
        self.trees = recipe.trees
        """Which of `SOURCE_DIR` and `BUILD_DIR` some probe wants."""
        self.store = Store(work / "store")
        origins = [project.history.origin for project in self.stack.projects.values()]
        self.clones = [path for path in origins if isinstance(path, Path)]
        """The user's own repositories."""
        steps = Steps(work, [work / "store", *self.clones], marks, recipe.spec.limits.log)
        self._workshops: dict[str, Workshop] = {}
        for name, project in self.stack.projects.items():
            history, source = project.history, places(work, name)["SOURCE_DIR"]
            tree: Worktree | Unpacking = Unpacking(source)
            if isinstance(history, Clone):
                tree = Worktree(history.git, history.local, source)
            self._workshops[name] = Workshop(work, name, tree, self.store.objects, steps)
        timeouts = [era.timeout for era in recipe.spec.build.every_era]
        self._machine, self._sitting = fingerprint(system_stamp(), timeouts), os.urandom(8).hex()
        self._builds: dict[str, list[Build]] = {}
        self._equipped: set[tuple[str, str]] = set()
        self.made = 0
        self.turn_to(Focus())

    def turn_to(self, focus: Focus) -> None:
        self.focus, self._focus_key = focus, self.stack.key(focus)
        self.history: History = self.stack.projects[focus.project].history
        """Of the names that get built."""
        if focus.lineups:
            self.history = Releases(list(focus.lineups), "(a step from the good stack to the bad)")
        self._keys = self.store.commits(self._focus_key)
        self._targets: dict[str, list[Target]] = {}

    def targets(self, commit: str) -> list[Target]:
        if commit not in self._targets:
            self._targets[commit] = self.stack.targets(self.stack.lineup(commit, self.focus))
        return self._targets[commit]

    def own_target(self, commit: str) -> Target:
        return next(target for target in self.targets(commit) if target.project == OWN)

    def stored(self) -> Iterator[tuple[str, Build]]:
        """Every commit with a build that this recipe and its probe can use."""
        for commit, key in self._keys.items():
            yield from ((commit, build) for build in self._under(key, self.trees))

    def find(self, commit: str, *, clean: bool) -> Build | None:
        return self._best(self._key(commit), self.trees, clean=clean)

    def has(self, order: Order) -> bool:
        """Whether the store has come to hold what the order asks for."""
        build = self._best(
            order.target.key, self.trees if order.trees else set(), clean=order.clean
        )
        return build is not None and not build.evicted

    def forget(self, build: Build) -> None:
        """With the projects' builds that it is the sum of, where one of those failed."""
        parts = [part for key in build.parts for part in self._under(key, set()) if part.failure]
        for gone in (build, *parts):
            self.store.forget(gone)
            self._builds.pop(gone.key, None)

    def mend(self) -> None:
        """Let go of every build with a damaged file, so that it is made again when it is needed."""
        verify(self.store)
        self._builds.clear()

    def reads(self, build: Build) -> list[str]:
        with suppress(DamagedError):
            return list(self.store.objects.get_json(build.reads)) if build.reads else []
        return []

    def require_tools(self, commit: str) -> None:
        """Raise InputError if this commit's era lacks a tool."""
        for target in self.targets(commit):
            if (target.project, target.plan) not in self._equipped:
                plan = self.stack.projects[target.project].plans.plan_of(target.commit)
                if problems := [text for _, text in plan.problems()]:
                    raise InputError("\n".join([*problems, *plan.advice()]))
                self._equipped.add((target.project, target.plan))

    def build(self, commit: str, *, clean: bool) -> Build:
        """Build it here."""
        orders = self.orders(commit, clean=clean)
        try:
            order = next(orders)
            while True:
                order = orders.send(self._workshops[order.target.project].make(order))
        except StopIteration as end:
            build: Build = end.value
            return build

    def orders(self, commit: str, *, clean: bool) -> Orders:
        self.require_tools(commit)
        key, parts = self._key(commit), dict[str, Build]()
        for target in self.targets(commit):
            trees = self.trees if target.project == OWN else set()
            part = self._best(target.key, trees, clean=clean)
            if part is None or part.evicted:
                needs = self.stack.projects[target.project].member.needs
                beneath = [parts[need].manifests["PREFIX"] for need in needs]
                # What is built against an incremental build is no more to be trusted than that.
                trusted = all(parts[need].clean for need in needs)
                part = yield from self._attempts(Order(target, clean, beneath, bool(trees)))
                part = self._keep(replace(part, clean=part.clean and trusted))
            parts[target.project] = part
            if part.failure:
                break
        return parts[OWN] if len(self.stack.projects) == 1 else self._keep(self._sum(key, parts))

    def place(self, commit: str, build: Build, *, trees: bool) -> None:
        """Put the build's files in place, checked by hash. Raises DamagedError."""
        self._workshops[OWN].place(build.manifests, self.own_target(commit) if trees else None)

    def _key(self, commit: str) -> str:
        if commit not in self._keys:
            keys = [target.key for target in self.targets(commit)]
            self._keys[commit] = fingerprint(keys) if keys[1:] else keys[0]
            self.store.link(self._focus_key, commit, self._keys[commit])
        return self._keys[commit]

    def _under(self, key: str, trees: set[str]) -> list[Build]:
        if key not in self._builds:
            self._builds[key] = self.store.builds(key, (None, self._machine, self._sitting))
        return [b for b in self._builds[key] if b.failure or trees <= b.manifests.keys()]

    def _best(self, key: str, trees: set[str], *, clean: bool) -> Build | None:
        usable = [build for build in self._under(key, trees) if build.clean or not clean]
        return max(usable, key=lambda build: build.clean, default=None)

    def _keep(self, build: Build) -> Build:
        self.store.add(build)
        self._builds.pop(build.key, None)
        return build

    def _attempts(self, order: Order) -> Orders:
        """A failure is only believed of an incremental build if a clean one has failed alike."""
        build = yield order
        self.made += 1
        if build.failure and not build.clean:
            known = {b.failure.signature for _, b in self.stored() if b.failure and b.clean}
            if build.failure.signature not in known:
                return (yield from self._attempts(replace(order, clean=True)))
        return replace(build, valid_while=self._holds(build.failure) if build.failure else None)

    def _holds(self, failure: Symptom) -> str | None:
        if failure.message in ("killed", "submodules") or failure.code is not None:
            return self._sitting
        return None if failure.message.startswith("the patch ") else self._machine

    def _sum(self, key: str, parts: Mapping[str, Build]) -> Build:
        builds, (name, last) = parts.values(), list(parts.items())[-1]
        whole = replace(last, key=key, clean=all(build.clean for build in builds))
        whole = replace(whole, parts=[build.key for build in builds])
        if last.failure:
            detail = f"{name and f'{name}: '}{last.failure.detail}"
            return replace(whole, failure=replace(last.failure, detail=detail))
        objects, focus = self.store.objects, parts[self.focus.project]
        installed = objects.merged(build.manifests["PREFIX"] for build in builds)
        return replace(
            whole,
            seconds=focus.seconds,
            log=focus.log,
            install=identity(installed),
            manifests=parts[OWN].manifests | {"PREFIX": objects.put_json(installed)},
            libraries=sorted({path for build in builds for path in build.libraries}),
            patches=[patch for build in builds for patch in build.patches],
            reads=focus.reads,
        )
