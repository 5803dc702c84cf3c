"""An open work directory: its builds, its journal, and the machines that work for it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bisector.building.builder import Builder
from bisector.building.objects import DamagedError
from bisector.building.store import Build
from bisector.building.upkeep import prune
from bisector.history import History
from bisector.model import Event, Progress
from bisector.probing.device import boot
from bisector.process import OWNER, bubblewrap
from bisector.recipe import Recipe
from bisector.remote.cluster import require_dask
from bisector.remote.farm import Farm, open_farm
from bisector.remote.host import Host
from bisector.session.journal import Journal
from bisector.session.options import Clock, Options
from bisector.session.workdir import claimed, default_work_dir
from bisector.text import duration, short


@dataclass
class Workspace:
    """One sitting. Several probes can share it."""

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
    runs: int = 0

    @property
    def history(self) -> History:
        return self.builder.history

    @cached_property
    def farm(self) -> Farm | None:
        """It starts when the first build is wanted of it."""
        if not self.options.parallel:
            return None
        workers, scheduler = self.options.workers, self.options.scheduler
        farm = open_farm(self.recipe, self.builder, self.work, workers, scheduler, self.progress)
        return self.exits.enter_context(farm)

    def quiet(self) -> None:
        """Wait for the builds that run on the machine that probes."""
        if farm := vars(self).get("farm"):
            farm.quiet(self.host.hello["boot"] if self.host else boot())

    def note(self, text: str) -> None:
        self.progress(Event("note", text))

    def built(self, commit: str, *, clean: bool) -> Build:
        """The commit's build, made if need be."""
        build = self.builder.find(commit, clean=clean)
        if build is None or build.evicted:
            clean = clean or bool(build and build.clean)
            self.progress(Event("doing", f"building {short(commit)}{', clean' * clean}"))
            if not (made := self.builder.made) and not bubblewrap():
                self.note("bubblewrap is missing or does not work, so builds are not confined")
            build = self.farm.build(commit, clean=clean) if self.farm else None
            build = build or self.builder.build(commit, clean=clean)
            if self.builder.made > made:
                self.announce(commit, build)
        return build

    def announce(self, commit: str, build: Build) -> None:
        how = f"{'clean' if build.clean else 'incremental'}, {duration(build.seconds)}"
        text = f"does not build: {build.failure.detail}" if build.failure else f"built ({how})"
        log = f"\n  log: {build.log}" if build.failure else ""
        self.progress(Event("done", f"{short(commit)} {text}{log}"))

    def placed(self, commit: str, *, clean: bool, trees: bool = False, retry: bool = True) -> Build:
        """The same, with its files in the prefix unless it failed."""
        try:
            build = self.built(commit, clean=clean)
            if not build.failure:
                self.builder.place(commit, build, trees=trees)
        except DamagedError as error:
            if not retry:
                raise
            self.note(f"{error}; building {short(commit)} again")
            self.builder.mend()
            return self.placed(commit, clean=clean, trees=trees, retry=False)
        return build


@contextmanager
def open_workspace(
    recipe: Recipe, options: Options | None, progress: Progress | None
) -> Iterator[Workspace]:
    options, progress = options or Options(), progress or (lambda event: None)
    clock = Clock(options.budget)
    if options.parallel:
        require_dask()
    with ExitStack() as exits:
        work = exits.enter_context(claimed(options.work_dir or default_work_dir(recipe)))
        cores = len(os.sched_getaffinity(0))
        sharing = 1 if options.scheduler else options.workers or 1
        jobs = options.jobs or -(-cores // sharing)
        progress(Event("doing", "reading the history"))
        builder = Builder(recipe, work, jobs=jobs, marks={OWNER: str(work)})
        exits.enter_context(closing(builder.store))
        journal = exits.enter_context(closing(Journal(work / "journal.sqlite")))
        host = None
        if options.host:
            progress(Event("doing", f"connecting to {options.host}"))
            host = Host(options.host, work, builder.store.objects, recipe.spec.limits.silence)
            exits.enter_context(closing(host))
        space = Workspace(recipe, options, work, builder, journal, progress, host, exits, clock)
        if builder.history.stale:
            space.note(f"could not fetch; using the last copy: {builder.history.stale}")
        for aside in work.glob("*.sqlite.damaged"):
            space.note(f"{aside} was damaged, so its runs and marks are not used; delete it")
        yield space
        prune(builder.store, recipe.spec.limits.store)
