"""Find a commit's build in the store, or say what must be built to have it."""

from collections.abc import Container, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bisector.building.builder import Builder
from bisector.building.failure import is_a_compilers_error
from bisector.building.objects import identity
from bisector.building.planner import ToolchainRule
from bisector.building.repairs import Carried, Repair
from bisector.building.stack import SearchAxis
from bisector.building.store import Build
from bisector.building.target import OWN, BuildRequest, places
from bisector.building.targets import PlannedBuild, Targets
from bisector.history import Clone, History
from bisector.recipe import Recipe
from bisector.text import fingerprint
from bisector.toolchains.choice import Toolchain

Requests = Generator[BuildRequest, Build, Build]
"""Yields what is to be built, is sent how that went, and returns the commit's build."""


@dataclass(frozen=True, eq=False)
class Builds:
    """An immutable view of the builds, for what moves in one search.

    A commit's build is its own, or for a stack the sum of its projects' builds.
    """

    builder: Builder
    targets: Targets
    may_repair: bool
    forced_repairs: Mapping[str, tuple[Repair, ...]] = field(default_factory=dict)
    """These commits get these repairs of their builds, and no others."""
    carried: tuple[Carried, ...] = ()
    """Changes without which the driver builds, but does not work."""
    _linked: dict[str, str] = field(default_factory=dict, init=False)

    @property
    def axis(self) -> SearchAxis:
        return self.targets.axis

    @property
    def history(self) -> History:
        return self.targets.history

    @classmethod
    def of(cls, builder: Builder, axis: SearchAxis | None = None) -> "Builds":
        """Make a view in which each commit gets the toolchain that was last used, if that fits."""
        rule = ToolchainRule(tuple(builder.provisioner.lock_file.chosen))
        rules = dict.fromkeys(builder.stack.projects, rule)
        return cls(builder, Targets(builder.stack, axis or SearchAxis(), rules), builder.may_repair)

    def for_range(self, older: str, newer: str) -> "Builds":
        """Make a view with the fewest toolchains that build these two and all between them."""
        stack, rules = self.targets.stack, {}
        first, last = stack.revisions(older, self.axis), stack.revisions(newer, self.axis)
        for name, project in stack.projects.items():
            preferred = self.targets.rules[name].preferred
            rules[name] = project.planner.survey(first[name], last[name], preferred)
            self.builder.provisioner.lock_file.remember(rules[name].preferred)
        return replace(self, targets=Targets(stack, self.axis, rules))

    def with_toolchain(self, toolchain: Toolchain) -> "Builds":
        """Make a view in which the moving project is always built with this toolchain."""
        rules = {**self.targets.rules, self.axis.project: ToolchainRule(forced=toolchain)}
        return replace(self, targets=Targets(self.targets.stack, self.axis, rules))

    def with_era_of(self, commit: str) -> "Builds":
        """Make a view in which all commits get this one's steps, variables and patches."""
        targets = self.targets
        return replace(self, targets=Targets(targets.stack, self.axis, targets.rules, commit))

    def unrepaired(self) -> "Builds":
        return replace(self, may_repair=False, carried=())

    def with_repairs(self, commit: str, repairs: Sequence[Repair]) -> "Builds":
        return replace(self, forced_repairs={commit: tuple(repairs)})

    def repairs_of(self, commit: str) -> tuple[Repair, ...]:
        repairs, clone = self.build_repairs(commit), self.history
        if isinstance(clone, Clone):
            for each in self.carried:
                repairs += self.builder.repairs.carried_to(clone, commit, repairs, each)
        return repairs

    def build_repairs(self, commit: str) -> tuple[Repair, ...]:
        """Give the repairs that the commit is known to build with, or else seems to need."""
        if commit in self.forced_repairs:
            return self.forced_repairs[commit]
        book, history = self.builder.repairs, self.history
        if not (self.may_repair and book and isinstance(history, Clone)):
            return ()
        known = book.known_for(self._unrepaired_key(commit))
        if known is not None:
            return known
        plain = self._keys_with(commit, ())[self.axis.project]
        if any(not build.failure for build in self.builder.under(plain, frozenset())):
            return ()
        return book.guess_for(history, commit)

    def keep_repairs(self, commit: str, repairs: Sequence[Repair]) -> None:
        self.builder.repairs.add(self._unrepaired_key(commit), repairs)

    def _unrepaired_key(self, commit: str) -> str:
        return self.targets.own_keys(commit)[self.axis.project]

    @property
    def moving_recipe(self) -> Recipe:
        """The recipe of the project whose commits these are."""
        return self.targets.stack.projects[self.axis.project].member.recipe

    def moving_part(self, commit: str) -> PlannedBuild:
        return self.targets.parts(commit)[self.axis.project]

    def key(self, commit: str) -> str:
        """Give the key of the commit's whole build."""
        keys = list(self._part_keys(commit).values())
        key = fingerprint(keys) if len(keys) > 1 else keys[0]
        if self._linked.get(commit) != key:
            self._linked[commit] = key
            self.builder.store.link(commit, key)
        return key

    def _part_keys(self, commit: str) -> dict[str, str]:
        return self._keys_with(commit, self.repairs_of(commit))

    def _keys_with(self, commit: str, repairs: Sequence[Repair]) -> dict[str, str]:
        """Give the key of each project's build, which covers the builds that it needs.

        Commits with one tree share a key, unless the build under it asked git for another's name.
        """
        keys = dict(self.targets.own_keys(commit))
        if repairs:
            names = [repair.name for repair in repairs]
            keys[self.axis.project] = fingerprint(keys[self.axis.project], names)
        for name, part in self.targets.parts(commit).items():
            if needed := [keys[need] for need in part.project.member.needs]:
                keys[name] = fingerprint(keys[name], needed)
            stored = self.builder.under(keys[name], frozenset())
            if described := {build.description for build in stored if build.description}:
                description = part.project.history.description(part.commit)
                if described != {description}:
                    keys[name] = fingerprint(keys[name], description)
        return keys

    def part_builds(self, commit: str, build: Build) -> dict[str, Build | None]:
        """Find each project's own build, for a commit's whole one."""
        keys = self._part_keys(commit)
        if len(keys) == 1:
            return {OWN: build}
        return {
            name: self.builder.best(
                key, self.builder.trees if name == OWN else frozenset(), clean=build.clean
            )
            for name, key in keys.items()
        }

    def stored(self, commits: Container[str]) -> Iterator[tuple[str, Build]]:
        """Yield those of the commits that have a usable build, in the order of building."""
        for commit in self.builder.store.linked_commits():
            if commit in commits and (commit in self._linked or self.targets.solved(commit)):
                for build in self.builder.under(self.key(commit), self.builder.trees):
                    yield commit, build

    def find(self, commit: str, *, clean: bool) -> Build | None:
        return self.builder.best(self.key(commit), self.builder.trees, clean=clean)

    def forget(self, commits: Container[str], older: str, newer: str) -> None:
        """Drop the commits' builds. A project that is the same at both ends keeps its build."""
        at_ends = [self._part_keys(end).values() for end in (older, newer)]
        shared = set(at_ends[0]).intersection(at_ends[1])
        for _, build in list(self.stored(commits)):
            for key in set(build.parts) - shared:
                for part in self.builder.under(key, frozenset()):
                    self.builder.forget(part)
            self.builder.forget(build)

    def build_here(self, commit: str, *, clean: bool) -> Build:
        """Make what is missing of the commit's build on this machine."""
        requests = self.requests(commit, clean=clean)
        try:
            request = next(requests)
            while True:
                request = requests.send(self.builder.make(request))
        except StopIteration as end:
            build: Build = end.value
            return build

    def requests(self, commit: str, *, clean: bool) -> Requests:
        """Yield what has to be built for the commit, and store the builds that are sent back."""
        builder, repairs = self.builder, self.repairs_of(commit)
        keys = self._keys_with(commit, repairs)
        if refusal := self.targets.refusal(commit):
            return builder.keep_refusal(self.key(commit), refusal)
        built: dict[str, Build] = {}
        for name, part in self.targets.parts(commit).items():
            trees = builder.trees if name == OWN else frozenset()
            build = builder.best(keys[name], trees, clean=clean)
            if build is None or build.evicted:
                needed = [built[need] for need in part.project.member.needs]
                installs = [each.manifests["PREFIX"] for each in needed]
                patches = map(builder.repairs.path, repairs if name == self.axis.project else ())
                target = part.target(keys[name], list(patches))
                request = BuildRequest(target, clean, installs, bool(trees))
                build = yield from self._attempts(request)
                if build.asked_git:
                    description = part.project.history.description(part.commit)
                    build = replace(build, description=description)
                build = builder.keep(build.resting_on(needed))
            built[name] = build
            if build.failure:
                break
        worked = not any(each.failure for each in built.values())
        needed_to_build = [repair for repair in repairs if not repair.carried]
        if needed_to_build and worked and commit not in self.forced_repairs:
            self.keep_repairs(commit, needed_to_build)
        key = self.key(commit)
        return built[OWN] if len(keys) == 1 else builder.keep(self._sum(key, built))

    def _attempts(self, request: BuildRequest) -> Requests:
        """Try a failed incremental build again clean, if the build directory may be to blame."""
        build = self.builder.record((yield self.builder.prepare(request)))
        source = places(self.builder.places["PREFIX"].parent, request.target.project)["SOURCE_DIR"]
        if build.failure and not build.clean and not is_a_compilers_error(build.error, source):
            known = [each.failure for _, each in self.stored(self._linked) if each.clean]
            if all(build.failure.signature != other.signature for other in known if other):
                again = self.builder.prepare(replace(request, clean=True))
                build = self.builder.record((yield again))
        return build

    def _sum(self, key: str, parts: Mapping[str, Build]) -> Build:
        builds = list(parts.values())
        last_name, last = list(parts.items())[-1]
        origins = [build.origin for build in builds]
        whole = replace(
            last.resting_on(builds),
            key=key,
            origin=" ".join(origins) if all(origins) else "",
            parts=[build.key for build in builds],
            description=None,
        )
        if last.failure:
            detail = f"{last_name}: {last.failure.detail}" if last_name else last.failure.detail
            return replace(whole, failure=replace(last.failure, detail=detail))
        objects = self.builder.store.objects
        moving = parts[self.axis.project]
        installed = objects.merged(build.manifests["PREFIX"] for build in builds)
        return replace(
            whole,
            seconds=moving.seconds,
            log=moving.log,
            install=identity(installed),
            manifests=parts[OWN].manifests | {"PREFIX": objects.put_json(installed)},
            libraries=sorted({path for build in builds for path in build.libraries}),
            patches=[patch for build in builds for patch in build.patches],
            reads=moving.reads,
        )
