"""Carry out one build request: check out, patch, run the steps, and store what was installed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bisector.building.failure import step_failure
from bisector.building.machine import system_libraries
from bisector.building.objects import Manifest, Mirror, Objects, identity
from bisector.building.reads import files_read
from bisector.building.steps import Steps
from bisector.building.store import Build
from bisector.building.target import BuildRequest, Target, places
from bisector.history import GitError, Unpacking, Worktree
from bisector.model import Kind, Symptom
from bisector.storage import empty, remove, require_room
from bisector.text import short

_TREES = ("SOURCE_DIR", "BUILD_DIR")


class BuildDirectory:
    """One project's source and build directories, which keep their paths from commit to commit."""

    def __init__(
        self, work: Path, project: str, tree: Worktree | Unpacking, objects: Objects, steps: Steps
    ) -> None:
        self._work = work
        self._tree = tree
        self._objects = objects
        self._steps = steps
        self._places = places(work, project)
        self._mirrors = {name: Mirror(path, objects) for name, path in self._places.items()}
        self._state = self._places["BUILD_DIR"].with_suffix(".state")
        """This file exists while `$BUILD_DIR` holds a finished build, and names its plan."""
        self._manifests: dict[str, Manifest] = {}

    def make(self, request: BuildRequest, watch: Callable[[str], None] | None = None) -> Build:
        """Build the target. Raises DamagedError if an install that it needs is damaged."""
        started = time.monotonic()
        target = request.target
        clean = request.clean or not self._can_go_on_from_last_build(target)
        # A build that is killed may leave half-written objects that look up to date.
        remove(self._state)
        if clean:
            empty(self._places["BUILD_DIR"])
        empty(self._places["PREFIX"])
        dependencies = self._objects.merged(request.dependencies)
        self._mirrors["PREFIX"].restore(dependencies, with_new_times=True)
        log = self._new_log(target, clean=clean)
        self._tree.check_out(target.commit, pristine=clean)
        build = self._prepare_source(request, Build(target.key, clean, 0.0, str(log)))
        if not build.failure and (failed := self._steps.run(target, log, watch)):
            missing = [submodule.path for submodule in build.missing_submodules]
            build = replace(build, failure=step_failure(*failed, missing))
        if not build.failure:
            build = self._save(build, request, dependencies)
        self._state.write_text(target.plan)
        return replace(build, seconds=time.monotonic() - started)

    def place_prefix(self, manifests: Mapping[str, str]) -> None:
        self._restore("PREFIX", manifests)

    def place_trees(self, manifests: Mapping[str, str], commit: str, plan: str) -> None:
        remove(self._state)
        if self._tree.commit != commit:
            self._tree.check_out(commit, pristine=False)
        for name in _TREES:
            self._restore(name, manifests)
        self._state.write_text(plan)

    def _restore(self, name: str, manifests: Mapping[str, str]) -> None:
        digest = manifests[name]
        if digest not in self._manifests:
            self._manifests[digest] = self._objects.manifest(digest)
        self._mirrors[name].restore(self._manifests[digest])

    def _can_go_on_from_last_build(self, target: Target) -> bool:
        if not isinstance(self._tree, Worktree) or not self._places["BUILD_DIR"].is_dir():
            return False
        return self._state.is_file() and self._state.read_bytes() == target.plan.encode()

    def _new_log(self, target: Target, *, clean: bool) -> Path:
        ending = "-clean.log" if clean else ".log"
        log = self._work / "logs" / f"build-{short(target.commit)}-{target.key[:6]}{ending}"
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(b"")
        return log

    def _prepare_source(self, request: BuildRequest, build: Build) -> Build:
        """Fetch the submodules and apply the patches. A patch that fails is a failed build."""
        tree = self._tree
        if not isinstance(tree, Worktree):
            return build
        missing = tree.update_submodules(request.target.submodules, request.unreachable)
        applied = []
        for patch in request.target.patches:
            name = patch.name if isinstance(patch, Path) else short(patch)
            try:
                if tree.apply(patch):
                    applied.append(name)
            except GitError as error:
                require_room([self._work], str(error))
                Path(build.log).write_text(f"{error}\n", encoding="utf-8")
                message = f"the patch {name} does not apply"
                detail = f"{message}: {' '.join(str(error).split())[:400]}"
                return replace(build, failure=Symptom(Kind.BUILD_FAILED, detail, message=message))
        return replace(build, patches=applied, missing_submodules=missing)

    def _save(self, build: Build, request: BuildRequest, dependencies: Manifest) -> Build:
        target, prefix = request.target, self._places["PREFIX"]
        source, build_dir = (self._places[name] for name in _TREES)
        installed = {
            name: entry
            for name, entry in self._mirrors["PREFIX"].save(moving=[source, build_dir]).items()
            if name not in dependencies or not entry.same_as(dependencies[name])
        }
        manifests = {"PREFIX": installed}
        if request.keep_trees:
            manifests |= {name: self._mirrors[name].save() for name in _TREES}
        reads = files_read(source, build_dir, installed, target.system)
        libraries = []
        if target.system.own:
            found = system_libraries((prefix / name for name in installed), prefix)
            ours = [self._work, *target.toolchains]
            libraries = [path for path in found if not any(map(Path(path).is_relative_to, ours))]
        return replace(
            build,
            install=identity(installed),
            manifests={name: self._objects.put_json(each) for name, each in manifests.items()},
            libraries=libraries,
            reads=self._objects.put_json(reads) if reads else None,
        )
