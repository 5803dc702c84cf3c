"""Carry out one build request: check out, patch, run the steps, and store what was installed."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.building.failure import first_error, step_failure
from bisector.building.inputs import Inputs
from bisector.building.machine import system_libraries
from bisector.building.objects import Manifest, Mirror, Objects, identity
from bisector.building.reads import files_read
from bisector.building.steps import Steps
from bisector.building.store import Build
from bisector.building.target import BuildRequest, Target, places
from bisector.building.trees import Trees
from bisector.building.watch import OpenedFiles
from bisector.errors import SetupError
from bisector.history import GitError, Unpacking, Worktree
from bisector.layout import InWork
from bisector.model import Kind, Symptom
from bisector.records import to_json
from bisector.storage import empty, read_record, remove, require_room, write_record
from bisector.text import short

_TREES = ("SOURCE_DIR", "BUILD_DIR")
_STATE_FORMAT = 1


@dataclass(frozen=True)
class _State:
    """What the finished build in `$BUILD_DIR` was made from."""

    plan: str
    inputs: Inputs | None
    """None if they are not known. An incremental build does not read them all again."""
    missing_sources: list[str]
    """Those of the submodules that it went without."""
    origin: str = ""
    unoptimised: bool = False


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
        """This file exists while `$BUILD_DIR` holds a finished build."""
        self._manifests: dict[str, Manifest] = {}
        aside = work / InWork.CACHE / "aside" / (project or "self")
        self.trees = Trees([self._places[name] for name in _TREES], aside)

    def make(self, request: BuildRequest, watch: Callable[[str], None] | None = None) -> Build:
        """Build the target. Raises DamagedError if an install that it needs is damaged."""
        started = time.monotonic()
        target = request.target
        self.trees.bring_back()
        self.trees.holds = target.key
        last = None if request.clean else self._state_to_go_on_from(request)
        clean, inputs = last is None, last.inputs if last else Inputs()
        # A build that is killed may leave half-written objects that look up to date.
        remove(self._state)
        if clean:
            empty(self._places["BUILD_DIR"])
        empty(self._places["PREFIX"])
        dependencies = self._objects.merged(request.dependencies)
        self._mirrors["PREFIX"].restore(dependencies, with_new_times=True)
        log = self._new_log(target, clean=clean)
        self._tree.check_out(target.commit, pristine=clean)
        origin = last.origin if last else os.urandom(8).hex()
        build = Build(target.key, clean, 0.0, str(log), origin, request.unoptimised and not clean)
        build = self._prepare_source(request, build)
        if not build.failure:
            build, inputs = self._run_steps(build, target, inputs, watch)
        if not build.failure:
            build = self._save(build, request, dependencies)
        self._write_state(target.plan, inputs, build)
        return replace(build, seconds=time.monotonic() - started)

    def place_prefix(self, manifests: Mapping[str, str], *, with_new_times: bool) -> None:
        """With new times, a probe that runs `make` sees which files differ from the last run's."""
        self._restore("PREFIX", manifests)
        if with_new_times:
            self._mirrors["PREFIX"].touch_changed(self._manifests[manifests["PREFIX"]])

    def save_trees(self) -> dict[str, str]:
        """Store the source and build directories as they are, and give their manifests."""
        self.trees.bring_back()
        return {name: self._objects.put_json(self._mirrors[name].save()) for name in _TREES}

    def place_trees(self, build: Build, commit: str, plan: str) -> None:
        manifests = build.manifests
        self.trees.bring_back()
        self.trees.holds = build.key
        remove(self._state)
        if self._tree.commit != commit:
            self._tree.check_out(commit, pristine=False)
        for name in _TREES:
            self._restore(name, manifests)
        inputs = Inputs()
        for name in build.inputs:
            inputs |= self._objects.get_json(name, Inputs)
        self._write_state(plan, inputs if build.inputs_known else None, build)

    def _run_steps(
        self,
        build: Build,
        target: Target,
        earlier: Inputs | None,
        watch: Callable[[str], None] | None,
    ) -> tuple[Build, Inputs | None]:
        """Give the build, and its inputs together with those of the `earlier` builds here."""
        # Whatever asks git about this checkout has to open the file `.git` first.
        with closing(OpenedFiles([self._places["SOURCE_DIR"] / ".git"])) as opened:
            failed, inputs, names_commit = self._steps.run(
                target, Path(build.log), watch, clean=build.clean, unoptimised=build.unoptimised
            )
            asked_git = bool(opened.take()) or not opened.complete
        is_checkout = isinstance(self._tree, Worktree)
        build = replace(build, asked_git=asked_git or (names_commit and is_checkout))
        if inputs:
            inputs |= earlier or Inputs()
            stored = self._objects.put_json(to_json(inputs))
            build = replace(build, inputs=[stored], inputs_known=earlier is not None)
        if failed:
            step, run = failed
            error = first_error(run.output)
            if run.status == os.EX_TEMPFAIL and not is_checkout:
                problem = error.removeprefix("error: ")
                raise SetupError(f"{target.commit} cannot be fetched: {problem}\nlog: {build.log}")
            missing = [submodule.path for submodule in build.missing_submodules]
            build = replace(build, failure=step_failure(step, run, error, missing), error=error)
        return build, inputs if build.inputs_known else None

    def _restore(self, name: str, manifests: Mapping[str, str]) -> None:
        digest = manifests[name]
        if digest not in self._manifests:
            self._manifests[digest] = self._objects.manifest(digest)
        self._mirrors[name].restore(self._manifests[digest])

    def _state_to_go_on_from(self, request: BuildRequest) -> _State | None:
        """Give the last build's state, if a build from nothing would be set up as that one was."""
        if not isinstance(self._tree, Worktree) or not self._places["BUILD_DIR"].is_dir():
            return None
        last = read_record(self._state, _State, _STATE_FORMAT, renewable=True)
        if last is None or last.plan != request.target.plan:
            return None
        if last.unoptimised and not request.unoptimised:
            return None
        still_missing = all(source in request.unreachable for source in last.missing_sources)
        return last if still_missing and not (last.inputs and last.inputs.changed()) else None

    def _write_state(self, plan: str, inputs: Inputs | None, build: Build) -> None:
        missing = [submodule.source for submodule in build.missing_submodules]
        state = _State(plan, inputs, missing, build.origin, build.unoptimised)
        write_record(self._state, state, _STATE_FORMAT)

    def _new_log(self, target: Target, *, clean: bool) -> Path:
        ending = "-clean.log" if clean else ".log"
        log = self._work / InWork.LOGS / f"build-{short(target.commit)}-{target.key[:6]}{ending}"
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
        manifests = {"PREFIX": self._objects.put_json(installed)}
        reads = files_read(source, build_dir, installed, target.system)
        libraries = []
        reads_trees = False
        if target.system.own:
            found = system_libraries((prefix / name for name in installed), prefix)
            trees = source, build_dir
            reads_trees = any(Path(path).is_relative_to(tree) for path in found for tree in trees)
            ours = [self._work, *target.toolchains]
            libraries = [path for path in found if not any(map(Path(path).is_relative_to, ours))]
        if request.keep_trees or reads_trees:
            manifests |= self.save_trees()
        return replace(
            build,
            reads_trees=reads_trees,
            install=identity(installed),
            manifests=manifests,
            libraries=libraries,
            reads=self._objects.put_json(reads) if reads else None,
        )
