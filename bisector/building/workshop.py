"""Carry out one order: check out, patch, run the steps, and store what was installed."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bisector.building.failure import step_failure
from bisector.building.objects import Manifest, Mirror, Objects, identity
from bisector.building.reads import files_read
from bisector.building.steps import Steps
from bisector.building.store import Build
from bisector.building.target import Order, Target, places
from bisector.building.toolchain import system_libraries
from bisector.history import GitError, Unpacking, Worktree
from bisector.model import Kind, Symptom
from bisector.storage import empty, remove, require_room
from bisector.text import short

TREES = ("SOURCE_DIR", "BUILD_DIR")


class Workshop:
    """Owns one project's source and build directories, which keep their paths throughout."""

    def __init__(
        self, work: Path, project: str, tree: Worktree | Unpacking, objects: Objects, steps: Steps
    ) -> None:
        self._work, self._tree, self._objects, self._steps = work, tree, objects, steps
        self._places = places(work, project)
        self._mirrors = {name: Mirror(path, objects) for name, path in self._places.items()}
        self._warm = self._places["BUILD_DIR"].with_suffix(".state")
        """Exists while `$BUILD_DIR` holds a finished build, and says by which plan."""
        self._manifests: dict[str, Manifest] = {}

    def make(self, order: Order) -> Build:
        """Raises DamagedError if what it is built against is."""
        started, target, build_dir = time.monotonic(), order.target, self._places["BUILD_DIR"]
        warm = self._warm.is_file() and self._warm.read_bytes() == target.plan.encode()
        clean = order.clean or not (
            warm and build_dir.is_dir() and isinstance(self._tree, Worktree)
        )
        # A build that is killed may leave half-written objects that look up to date.
        remove(self._warm)
        if clean:
            empty(build_dir)
        empty(self._places["PREFIX"])
        beneath = self._objects.merged(order.beneath)
        # With new times, since a build system would not notice that a header got older.
        self._mirrors["PREFIX"].restore(
            {name: entry._replace(mtime=time.time_ns()) for name, entry in beneath.items()}
        )
        name = f"build-{short(target.commit)}-{target.key[:6]}{'-clean' * clean}.log"
        log = self._work / "logs" / name
        log.parent.mkdir(exist_ok=True)
        log.write_bytes(b"")
        self._tree.check_out(target.commit, pristine=clean)
        build = self._prepare(target, Build(target.key, clean, 0.0, str(log)))
        if not build.failure and (failed := self._steps.run(target, log)):
            build = replace(build, failure=step_failure(*failed))
        build = build if build.failure else self._save(build, order, beneath)
        self._warm.write_text(target.plan)
        return replace(build, seconds=time.monotonic() - started)

    def place(self, manifests: Mapping[str, str], trees_of: Target | None) -> None:
        """Put a build's files in place, checked by hash. Raises DamagedError."""
        if trees_of:
            remove(self._warm)
            if self._tree.commit != trees_of.commit:
                self._tree.check_out(trees_of.commit, pristine=False)
        for name in ("PREFIX", *(TREES if trees_of else ())):
            digest = manifests[name]
            if digest not in self._manifests:
                self._manifests[digest] = self._objects.manifest(digest)
            self._mirrors[name].restore(self._manifests[digest])
        if trees_of:
            self._warm.write_text(trees_of.plan)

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
            return replace(build, failure=Symptom(Kind.BUILD_FAILED, detail, message=doing))
        return replace(build, patches=applied)

    def _save(self, build: Build, order: Order, beneath: Manifest) -> Build:
        objects, prefix, system = self._objects, self._places["PREFIX"], order.target.system
        trees: Sequence[Path] = [self._places[name] for name in TREES]
        installed = {
            name: entry
            for name, entry in self._mirrors["PREFIX"].save(moving=trees).items()
            if name not in beneath or beneath[name][:2] != entry[:2]
        }
        manifests = {"PREFIX": installed}
        manifests |= {name: self._mirrors[name].save() for name in TREES if order.trees}
        reads = files_read(trees[0], trees[1], installed, system)
        libraries = system_libraries((prefix / name for name in installed if system.own), prefix)
        return replace(
            build,
            install=identity(installed),
            manifests={name: objects.put_json(manifest) for name, manifest in manifests.items()},
            libraries=[path for path in libraries if not Path(path).is_relative_to(self._work)],
            reads=objects.put_json(reads) if reads else None,
        )
