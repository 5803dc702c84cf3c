"""Make builds in a work directory's own build directories, and keep them in its store."""

import os
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisector.building.directory import BuildDirectory
from bisector.building.inputs import Inputs
from bisector.building.machine import system_stamp
from bisector.building.objects import DamagedError
from bisector.building.progress import build_event
from bisector.building.repairs import RepairBook
from bisector.building.stack import Stack
from bisector.building.steps import Steps
from bisector.building.store import Build, Store
from bisector.building.target import OWN, BuildRequest, places
from bisector.building.targets import PlannedBuild
from bisector.building.upkeep import verify
from bisector.history import Clone, Unpacking, Worktree
from bisector.layout import InWork
from bisector.model import Event, Kind, Observation, Progress, Symptom
from bisector.recipe import Recipe
from bisector.text import fingerprint
from bisector.toolchains.provisioner import Provisioner


class Builder:
    """Owns the store and the build directories. `Builds` says what a commit needs of them."""

    def __init__(
        self,
        recipe: Recipe,
        work: Path,
        provisioner: Provisioner,
        progress: Progress,
        *,
        jobs: int,
        trees: Set[str],
        timed: bool,
        owner_env: Mapping[str, str],
        repair: bool,
    ) -> None:
        """`owner_env` has the variables that every process started from here must carry."""
        self.provisioner = provisioner
        self.stack = Stack(recipe, work, jobs, owner_env, provisioner)
        self.places = places(work)
        self.trees = trees
        """Which of `SOURCE_DIR` and `BUILD_DIR` some probe wants."""
        self._timed = timed
        """Some probe has a metric, so every build needs the recipe's own optimisation level."""
        self.store = Store(work / InWork.STORE)
        self.repairs = RepairBook(work)
        self.may_repair = repair
        origins = [project.history.origin for project in self.stack.projects.values()]
        self.clones = [path for path in origins if isinstance(path, Path)]
        """The user's own repositories."""
        self.made = 0
        """How many builds this invocation has made."""
        steps = Steps(work, [work / InWork.STORE, *self.clones], owner_env, recipe.spec.limits.log)
        self._directories: dict[str, BuildDirectory] = {}
        for name, project in self.stack.projects.items():
            source = places(work, name)["SOURCE_DIR"]
            tree: Worktree | Unpacking = Unpacking(source)
            if isinstance(project.history, Clone):
                tree = Worktree(project.history.git, project.history.local, source)
            self._directories[name] = BuildDirectory(work, name, tree, self.store.objects, steps)
        timeouts = [era.timeout for era in recipe.spec.build.every_era]
        self._machine = fingerprint(system_stamp(), timeouts)
        self._invocation = os.urandom(8).hex()
        self._progress = progress
        self._builds: dict[str, list[Build]] = {}
        self._new_logs: set[str] = set()
        self._unchanged: dict[str, bool] = {}
        """For each object with a build's inputs, whether they were as it says when first asked."""
        self._unreachable: set[str] = set()
        self._watched: dict[str, Build] = {}

    def under(self, key: str, trees: Set[str]) -> list[Build]:
        """List the builds under a key that still hold, and that have these trees if they worked."""
        if key not in self._builds:
            stored = self.store.builds(key, (None, self._machine, self._invocation))
            usable = [build for build in stored if not (build.unoptimised and self._timed)]
            self._builds[key] = list(filter(self._is_up_to_date, usable))
        return [b for b in self._builds[key] if b.failure or trees <= b.manifests.keys()]

    def best(self, key: str, trees: Set[str], *, clean: bool) -> Build | None:
        """Find the clean build under a key, or else an incremental one if that will do."""
        usable = [build for build in self.under(key, trees) if build.clean or not clean]
        return max(usable, key=lambda build: build.clean, default=None)

    def has(self, request: BuildRequest) -> bool:
        trees = self.trees if request.keep_trees else frozenset()
        build = self.best(request.target.key, trees, clean=request.clean)
        return build is not None and not build.evicted

    def prepare(self, request: BuildRequest) -> BuildRequest:
        """Add to a request what the builds before it have learnt, and what the probes allow."""
        unoptimised = bool(request.target.precompile) and not self._timed
        return replace(request, unreachable=frozenset(self._unreachable), unoptimised=unoptimised)

    def make(self, request: BuildRequest) -> Build:
        """Carry out a request on this machine, and tell how far it is."""

        def watch(output: str) -> None:
            self._progress(build_event(request, output))

        watch("")
        return self._directories[request.target.project].make(request, watch)

    def record(self, build: Build) -> Build:
        """Count a new build, warn of its missing submodules, and say how long a failure holds."""
        self.made += 1
        self._new_logs.add(build.log)
        self._unchanged |= dict.fromkeys(build.inputs, True)
        for submodule in build.missing_submodules:
            if submodule.source not in self._unreachable:
                self._unreachable.add(submodule.source)
                self._builds.clear()  # Older builds that went without it are of use again.
                text = (
                    f"warning: the submodule {submodule.path} cannot be fetched, so builds go "
                    f"without it ({submodule.error})"
                )
                self._progress(Event("note", text))
        return replace(build, valid_while=self._valid_while(build))

    def is_new(self, build: Build) -> bool:
        """Say whether this invocation made the build.

        A stack's build has the log of the project that failed, or else of the one that moves, and
        is as new as that project's build.
        """
        return build.log in self._new_logs or build.valid_while == self._invocation

    def keep(self, build: Build) -> Build:
        self.store.add(build)
        self._builds.pop(build.key, None)
        return build

    def keep_refusal(self, key: str, refusal: str) -> Build:
        """Store a commit that the recipe refuses as a failed build, which the search skips."""
        failure = Symptom(Kind.BUILD_FAILED, refusal, message="refused")
        return self.keep(Build(key, True, 0.0, "", failure=failure, valid_while=self._invocation))

    def forget(self, build: Build) -> None:
        """Drop a build from the store, together with any of its parts that failed."""
        parts = [part for key in build.parts for part in self.under(key, frozenset())]
        for gone in (build, *(part for part in parts if part.failure)):
            self.store.forget(gone)
            self._builds.pop(gone.key, None)

    def drop_damaged(self) -> None:
        """Let go of every build with a damaged file, so that it is made again when it is needed."""
        verify(self.store)
        self._builds.clear()

    def files_read(self, build: Build) -> list[str]:
        """List the source files that the build is known to have read."""
        with suppress(DamagedError):
            return self.store.objects.get_json(build.reads, list[str]) if build.reads else []
        return []

    def place(self, build: Build, *, with_new_times: bool) -> None:
        """Put the build's installed files in the prefix, checked by hash. Raises DamagedError."""
        self._directories[OWN].place_prefix(build.manifests, with_new_times=with_new_times)

    def place_trees(self, part: PlannedBuild, build: Build | None, *, wanted: bool) -> None:
        """Leave a project's source and build directories in reach only if they are this build's.

        They are restored if the probe `wanted` them or the build reads them. Raises DamagedError.
        """
        directory = self._directories[part.name]
        self._watched.pop(part.name, None)
        if build and not build.evicted and (wanted or build.reads_trees):
            directory.place_trees(build, part.commit, part.plan.key)
        elif build and directory.trees.holds == build.key:
            directory.trees.watch()
            self._watched[part.name] = build
        else:
            directory.trees.hide()

    def keep_trees_that_were_read(self, run: Observation) -> None:
        """After a run, store the directories that it read from, for this build's later runs.

        A run that fails may have stopped before its reading. If other builds read their
        directories, this one's are then stored too, or its later runs would fail for lack of them.
        So are directories that could not be watched.
        """
        others_read = any(each.reads_trees for builds in self._builds.values() for each in builds)
        for name, build in list(self._watched.items()):
            directory = self._directories[name]
            opened = directory.trees.opened()
            if run.backtrace:  # The debugger reads the source of the frames that it shows.
                opened = {file for file in opened if file not in run.backtrace}
            if opened or directory.trees.may_miss_reads or (others_read and not run.symptom.passed):
                manifests = build.manifests | directory.save_trees()
                self.keep(replace(build, manifests=manifests, reads_trees=True))
                del self._watched[name]

    def close(self) -> None:
        for directory in self._directories.values():
            directory.trees.bring_back()
        self.store.close()

    def _is_up_to_date(self, build: Build) -> bool:
        """Say whether a build today would have the same inputs, and lack the same submodules."""
        for name in set(build.inputs) - self._unchanged.keys():
            self._unchanged[name] = self._is_unchanged(name)
        missing = {submodule.source for submodule in build.missing_submodules}
        return missing <= self._unreachable and all(self._unchanged[name] for name in build.inputs)

    def _is_unchanged(self, inputs: str) -> bool:
        with suppress(DamagedError):
            return not self.store.objects.get_json(inputs, Inputs).changed()
        return False

    def _valid_while(self, build: Build) -> str | None:
        """A failure may be the machine's, so it holds only until the machine may have changed."""
        failure = build.failure
        if failure is None or failure.message.startswith("the patch "):
            return None
        if failure.message == "killed" or failure.code is not None or build.missing_submodules:
            return self._invocation
        return self._machine
