"""An open work directory: its builds, its journal, and the machines that work for it."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

from bisector.building.builder import Builder
from bisector.building.builds import Builds
from bisector.building.objects import DamagedError
from bisector.building.store import Build
from bisector.building.target import OWN
from bisector.building.upkeep import prune
from bisector.history import History
from bisector.layout import InWork
from bisector.model import Event, Progress
from bisector.probing.device import boot
from bisector.process import OWNER, bubblewrap
from bisector.recipe import Recipe
from bisector.remote.cluster import require_dask
from bisector.remote.host import Host
from bisector.remote.pool import BuildPool, open_pool
from bisector.text import duration, short
from bisector.toolchains.provisioner import Provisioner
from bisector.workspace.journal import Journal
from bisector.workspace.options import Clock, Options
from bisector.workspace.workdir import claimed, moved_from, work_dir_of


@dataclass
class Workspace:
    """One invocation's hold on a work directory. Several probes and searches can share it."""

    recipe: Recipe
    options: Options
    work: Path
    builder: Builder
    journal: Journal
    progress: Progress
    host: Host | None
    exits: ExitStack
    clock: Clock
    sitting: str = field(default_factory=lambda: os.urandom(8).hex())
    """Names this invocation in the runs that it records."""
    runs: int = 0
    """How many probe runs it has made."""
    _pool: BuildPool | None = None
    _pool_was_opened: bool = False

    @property
    def history(self) -> History:
        """The history of the recipe's own project."""
        return self.builder.stack.projects[OWN].history

    @property
    def builds(self) -> Builds:
        """A new view of the builds of the recipe's own commits."""
        return Builds.of(self.builder)

    @property
    def pool(self) -> BuildPool | None:
        """The build workers, if there are any. They start when they are first asked for."""
        options = self.options
        if options.parallel and not self._pool_was_opened:
            log_bytes = self.recipe.spec.limits.log
            self._pool = self.exits.enter_context(
                open_pool(
                    self.builder,
                    self.work,
                    log_bytes,
                    options.workers,
                    options.scheduler,
                    self.progress,
                )
            )
            self._pool_was_opened = True
        return self._pool

    def wait_for_local_builds(self) -> None:
        """Wait for the builds that run on the machine that probes, which would disturb a metric."""
        if self._pool:
            self._pool.wait_until_idle(self.host.hello.boot if self.host else boot())

    def note(self, text: str) -> None:
        self.progress(Event("note", text))

    def built(self, builds: Builds, commit: str, *, clean: bool) -> Build:
        """Find the commit's build, or make it."""
        build = builds.find(commit, clean=clean)
        if build is not None and not build.evicted:
            return build
        clean = clean or (build is not None and build.clean)
        made_before = self.builder.made
        if not made_before and not bubblewrap():
            self.note("bubblewrap is missing or does not work, so builds are not confined")
        if pool := self.pool:
            build = pool.build(builds, commit, clean=clean)
        else:
            build = builds.build_here(commit, clean=clean)
        if self.builder.made > made_before or build.failure:
            self.announce(commit, build)
        return build

    def announce(self, commit: str, build: Build) -> None:
        if build.failure:
            log = f"\n  log: {build.log}" if build.log else ""
            text = f"does not build: {build.failure.detail}{log}"
        elif self.recipe.spec.source.releases:
            text = f"unpacked ({duration(build.seconds)})"
        else:
            text = f"built ({'clean' if build.clean else 'incremental'}, {duration(build.seconds)})"
        self.progress(Event("done", f"{short(commit)} {text}"))

    def placed(self, builds: Builds, commit: str, recipe: Recipe, *, clean: bool) -> Build:
        """Find or make the commit's build, and put it in place for the probe unless it failed."""
        try:
            return self._place(builds, commit, recipe, clean=clean)
        except DamagedError as error:
            self.note(f"{error}; building {short(commit)} again")
            self.builder.drop_damaged()
            return self._place(builds, commit, recipe, clean=clean)

    def retry_failed_good_end(self, builds: Builds, good: str, others: Container[str]) -> None:
        """Rebuild the good end if it failed. If it now works, forget the others' failures too."""
        stored = builds.find(good, clean=False)
        if stored is None or not stored.failure:
            return
        failed = [build for _, build in builds.stored(others) if build.failure]
        for build in failed:
            if build.key == stored.key:
                self.builder.forget(build)
        if not self.built(builds, good, clean=True).failure:
            for build in failed:
                if build.key != stored.key:
                    self.builder.forget(build)

    def _place(self, builds: Builds, commit: str, recipe: Recipe, *, clean: bool) -> Build:
        build = self.built(builds, commit, clean=clean)
        if not build.failure:
            self.builder.place(build, with_new_times=not recipe.probe.in_worker)
            parts = builds.targets.parts(commit)
            for name, part_build in builds.part_builds(commit, build).items():
                wanted = name == OWN and bool(recipe.trees)
                self.builder.place_trees(parts[name], part_build, wanted=wanted)
        return build


@contextmanager
def open_workspace(
    recipe: Recipe,
    options: Options | None,
    progress: Progress | None,
    probes: Sequence[Recipe] = (),
) -> Iterator[Workspace]:
    """Lock and open the work directory. If several probes run, `probes` has their recipes."""
    probes = probes or [recipe]
    options = options or Options()
    progress = progress or (lambda event: None)
    clock = Clock(options.budget)
    if options.parallel:
        require_dask()
    with ExitStack() as exits:
        work = exits.enter_context(claimed(work_dir_of(recipe, options), options.wait, progress))
        provisioner = Provisioner(work, progress, offline=options.offline)
        exits.enter_context(closing(provisioner))
        progress(Event("doing", "reading the history"))
        builder = Builder(
            recipe,
            work,
            provisioner,
            progress,
            jobs=_jobs(options),
            trees={name for each in probes for name in each.trees},
            timed=any(each.probe.spec.metric for each in probes),
            owner_env={OWNER: str(work)},
            repair=options.repair,
        )
        exits.enter_context(closing(builder))
        journal = exits.enter_context(closing(Journal(work / InWork.JOURNAL)))
        host = None
        if options.host:
            progress(Event("doing", f"connecting to {options.host}"))
            host = Host(options.host, work, builder.store.objects, recipe.spec.limits.silence)
            exits.enter_context(closing(host))
        space = Workspace(recipe, options, work, builder, journal, progress, host, exits, clock)
        if space.history.stale:
            space.note(f"could not fetch; using the last copy: {space.history.stale}")
        if before := moved_from(work):
            space.note(
                f"this work directory was at {before}, so its builds and runs do not count here. "
                "To go on from them, use `bisect-driver export` there and `import` here"
            )
        for aside in work.glob("*.sqlite.damaged"):
            space.note(f"{aside} was damaged, so its runs and marks are not used; delete it")
        yield space
        prune(builder.store, recipe.spec.limits.store)


def _jobs(options: Options) -> int:
    """Give each build its `$JOBS`. Workers on this machine share its cores."""
    cores = len(os.sched_getaffinity(0))
    sharing = 1 if options.scheduler else options.workers or 1
    return options.jobs or ceil(cores / sharing)
