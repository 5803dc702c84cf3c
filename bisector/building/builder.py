"""Run a recipe's steps on a commit, and put any stored build back where it was installed."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisector.building.failure import step_failure
from bisector.building.objects import DamagedError, Manifest, Mirror, identity
from bisector.building.plans import Plans, Target
from bisector.building.reads import files_read
from bisector.building.steps import Steps
from bisector.building.store import Build, Store
from bisector.building.toolchain import system_libraries, system_stamp
from bisector.errors import InputError
from bisector.history import Clone, GitError, History, Unpacking, Worktree
from bisector.model import Kind, Symptom
from bisector.recipe import Recipe
from bisector.storage import empty, remove, require_room
from bisector.text import fingerprint, short


class Builder:
    """Owns `$SOURCE_DIR`, `$BUILD_DIR` and `$PREFIX`, which keep their paths throughout."""

    def __init__(
        self, recipe: Recipe, history: History, work: Path, *, jobs: int, marks: Mapping[str, str]
    ) -> None:
        """`marks` are variables that every process started from here must carry."""
        self._recipe, self._work = recipe, work
        source = work / "source"
        self.places = {"SOURCE_DIR": source, "BUILD_DIR": work / "build", "PREFIX": work / "prefix"}
        given = {name: str(path) for name, path in self.places.items()} | {"JOBS": str(jobs)}
        self.plans = Plans(recipe, history, given)
        self._tree = Worktree(history, source) if isinstance(history, Clone) else Unpacking(source)
        protected = [path for path in (work / "store", history.origin) if isinstance(path, Path)]
        self._steps = Steps(work, protected, marks, recipe.spec.limits.log)
        self._warm = work / "build.state"
        """Exists while `$BUILD_DIR` holds a finished build, and says by which plan."""
        build = recipe.spec.build
        self._machine = fingerprint(system_stamp(), [e.timeout for e in (build, *build.eras)])
        self._sitting = os.urandom(8).hex()
        self.store = Store(work / "store")
        self._mirrors = {k: Mirror(path, self.store.objects) for k, path in self.places.items()}
        self._manifests: dict[str, Manifest] = {}
        self._keys = self.store.commits(self.plans.key)
        self._builds: dict[str, list[Build]] = {}
        self._equipped: set[tuple[int, ...]] = set()
        self.made = 0

    def stored(self) -> Iterator[tuple[str, Build]]:
        """Every commit with a build that this recipe and its probe can use."""
        for commit in self._keys:
            yield from ((commit, build) for build in self._of(commit))

    def find(self, commit: str, *, clean: bool) -> Build | None:
        usable = [build for build in self._of(commit) if build.clean or not clean]
        return max(usable, key=lambda build: build.clean, default=None)

    def forget(self, build: Build) -> None:
        self.store.forget(build)
        self._builds.pop(build.key, None)

    def reads(self, build: Build) -> list[str]:
        with suppress(DamagedError):
            return list(self.store.objects.get_json(build.reads)) if build.reads else []
        return []

    def require_tools(self, commit: str) -> None:
        """Raise InputError if this commit's era lacks a tool."""
        plan = self.plans.target(commit).plan
        if plan.eras not in self._equipped and (problems := dict(plan.problems())):
            raise InputError("\n".join(problems.values()))
        self._equipped.add(plan.eras)

    def build(self, commit: str, *, clean: bool) -> Build:
        """A failure is only believed of an incremental build if a clean one has failed alike."""
        build = self._attempt(commit, clean=clean)
        if build.failure and not build.clean:
            known = {b.failure.signature for _, b in self.stored() if b.failure and b.clean}
            if build.failure.signature not in known:
                build = self._attempt(commit, clean=True)
        self.store.add(build)
        self._builds.pop(build.key, None)
        return build

    def place(self, commit: str, build: Build) -> None:
        """Put the build's files in place, checked by hash. Raises DamagedError."""
        names = ["PREFIX"]
        if self._recipe.trees:
            names += ["SOURCE_DIR", "BUILD_DIR"]
            remove(self._warm)
            if self._tree.commit != commit:
                self._tree.check_out(commit, pristine=False)
        for name in names:
            digest = build.manifests[name]
            if digest not in self._manifests:
                self._manifests[digest] = self.store.objects.manifest(digest)
            self._mirrors[name].restore(self._manifests[digest])
        if self._recipe.trees:
            self._warm.write_text(self.plans.target(commit).plan.key)

    def _key(self, commit: str) -> str:
        if commit not in self._keys:
            self._keys[commit] = self.plans.target(commit).key
            self.store.link(self.plans.key, commit, self._keys[commit])
        return self._keys[commit]

    def _of(self, commit: str) -> list[Build]:
        key = self._key(commit)
        if key not in self._builds:
            self._builds[key] = [
                build
                for build in self.store.builds(key, (None, self._machine, self._sitting))
                if build.failure or self._recipe.trees <= build.manifests.keys()
            ]
        return self._builds[key]

    def _attempt(self, commit: str, *, clean: bool) -> Build:
        self.require_tools(commit)
        started, target = time.monotonic(), self.plans.target(commit)
        build_dir = self.places["BUILD_DIR"]
        warm = self._warm.is_file() and self._warm.read_bytes() == target.plan.key.encode()
        clean = clean or not warm or not build_dir.is_dir() or isinstance(self._tree, Unpacking)
        # A build that is killed may leave half-written objects that look up to date.
        remove(self._warm)
        if clean:
            empty(build_dir)
        empty(self.places["PREFIX"])
        log = self._work / "logs" / f"build-{short(commit)}-{target.key[:6]}{'-clean' * clean}.log"
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(b"")
        self.made += 1
        self._tree.check_out(commit, pristine=clean)
        build = self._prepare(target, Build(target.key, clean, 0.0, str(log)))
        if not build.failure and (failed := self._steps.run(target, log)):
            failure = step_failure(*failed)
            passing = failure.message == "killed" or failure.code is not None
            holds = self._sitting if passing else self._machine
            build = replace(build, failure=failure, valid_while=holds)
        build = build if build.failure else self._save(build)
        self._warm.write_text(target.plan.key)
        return replace(build, seconds=time.monotonic() - started)

    def _prepare(self, target: Target, build: Build) -> Build:
        """Fetch the submodules and apply the patches. The build has a failure if that fails."""
        doing, applied = "submodules", []
        try:
            self._tree.update_submodules(pristine=build.clean)
            for patch in target.patches:
                name = patch.name if isinstance(patch, Path) else short(patch)
                doing = f"the patch {name} does not apply"
                if isinstance(self._tree, Worktree) and self._tree.apply(patch):
                    applied.append(name)
        except GitError as error:
            require_room([self._work], str(error))
            Path(build.log).write_text(f"{error}\n", encoding="utf-8")
            detail = f"{doing}: {' '.join(str(error).split())[:400]}"
            failure = Symptom(Kind.BUILD_FAILED, detail, message=doing)
            holds = self._sitting if doing == "submodules" else None
            return replace(build, failure=failure, valid_while=holds)
        return replace(build, patches=applied)

    def _save(self, build: Build) -> Build:
        objects, prefix = self.store.objects, self.places["PREFIX"]
        trees = [self.places["SOURCE_DIR"], self.places["BUILD_DIR"]]
        manifests = {"PREFIX": self._mirrors["PREFIX"].save(moving=trees)}
        if self._recipe.trees:
            manifests |= {name: self._mirrors[name].save() for name in ("SOURCE_DIR", "BUILD_DIR")}
        installed = manifests["PREFIX"]
        reads = files_read(trees[0], trees[1], installed)
        libraries = system_libraries((prefix / name for name in installed), prefix)
        return replace(
            build,
            install=identity(installed),
            manifests={name: objects.put_json(manifest) for name, manifest in manifests.items()},
            libraries=[path for path in libraries if not Path(path).is_relative_to(self._work)],
            reads=objects.put_json(reads) if reads else None,
        )
