"""Builds side by side on Dask's workers, one on each."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bisector.building.builder import Builder
from bisector.building.builds import Builds, Requests
from bisector.building.objects import DamagedError
from bisector.building.progress import build_event
from bisector.building.store import Build
from bisector.building.target import BuildRequest
from bisector.errors import BisectError, SetupError
from bisector.layout import InWork
from bisector.model import Event, Progress
from bisector.probing.device import boot
from bisector.process import bubblewrap
from bisector.remote.cluster import connected
from bisector.remote.transfer import BuildTransfer, WorkerLost
from bisector.remote.worker_cache import WorkerCache, toolchain_of
from bisector.text import fingerprint, plain, short

_PATIENCE = 60.0
"""Seconds to wait for a worker, when there is none."""
_MOST_LOSSES = 4
"""A build that loses this many workers is probably what kills them."""
_MOST_THREADS = 1024
"""One for each running build. They are made as they are needed."""


class _Job(NamedTuple):
    builds: Builds
    commit: str
    clean: bool


class _Refused(Exception):
    """The worker would not build what this machine would."""


@dataclass
class _Work:
    """One commit's build, on its way through the requests for its projects."""

    requests: Requests
    request: BuildRequest
    worker: str | None = None
    future: Future[Build] | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    losses: int = 0


class BuildPool:
    """The workers. Only the transfers have threads of their own; the rest runs in the caller's."""

    def __init__(
        self,
        client: Any,
        cache: WorkerCache,
        builder: Builder,
        log_bytes: int,
        most_workers: int | None,
        progress: Progress,
    ) -> None:
        self._client = client
        self._cache = cache
        self._builder = builder
        self._log_bytes = log_bytes
        self._most_workers = most_workers
        self._progress = progress
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._work: dict[_Job, _Work] = {}
        self._done: list[tuple[_Job, Build]] = []
        self._refused: dict[str, str] = {}
        self._boots: dict[tuple[str, str], str] = {}
        """For each worker and plan that were checked, the boot id of that worker's machine."""
        self._last_had_a_worker = time.monotonic()

    @property
    def size(self) -> int:
        return max(len(self._workers()), 1)

    @property
    def free(self) -> int:
        return max(self.size - len(self._work), 0)

    def busy(self, builds: Builds) -> list[tuple[str, bool]]:
        """List the commits of this view that are being built, and whether each build is clean."""
        return [(job.commit, job.clean) for job in self._work if job.builds is builds]

    def start(self, builds: Builds, commit: str, *, clean: bool) -> None:
        job = _Job(builds, commit, clean)
        if job not in self._work:
            self._begin(job)
            self._dispatch()

    def cancel(self, builds: Builds, commit: str, clean: bool) -> None:
        self._work.pop(_Job(builds, commit, clean)).stop.set()
        self._progress(Event("done", f"{short(commit)} no longer matters; its build is stopped"))

    def wait(self, seconds: float) -> None:
        """Wait until a build ends, or for so many seconds."""
        running = [work for work in self._work.values() if work.future]
        if running:
            self._progress(build_event(running[0].request, ""))
            wait([work.future for work in running if work.future], seconds, FIRST_COMPLETED)
        else:
            time.sleep(seconds / 4)

    def collect(self, builds: Builds) -> list[tuple[str, Build]]:
        """Return this view's builds that have ended since the last call. They are in the store."""
        self._gather()
        ended = [(job.commit, build) for job, build in self._done if job.builds is builds]
        self._done = [(job, build) for job, build in self._done if job.builds is not builds]
        return ended

    def build(self, builds: Builds, commit: str, *, clean: bool) -> Build:
        """Have one commit built, and wait for it."""
        job = _Job(builds, commit, clean)
        self.start(builds, commit, clean=clean)
        while job in self._work:
            self.wait(1.0)
            self._gather()
        build = [build for other, build in self._done if other == job][-1]
        self._done.remove((job, build))
        return build

    def wait_until_idle(self, machine: str) -> None:
        """Wait until no build runs on the machine with this boot id, or may be doing so."""
        while any(
            self._boots.get((work.worker or "", work.request.target.plan), machine) == machine
            for work in self._work.values()
        ):
            self.wait(1.0)
            self._gather()

    def close(self) -> None:
        for work in self._work.values():
            work.stop.set()
        self._threads.shutdown()
        if self._cache.local:
            return
        for worker in self._workers():
            with suppress(Exception):
                transfer = BuildTransfer(self._client, worker, self._cache, threading.Event())
                transfer.call(self._cache.tidy)

    def _workers(self) -> list[str]:
        return sorted(self._client.nthreads().keys() - self._refused.keys())[: self._most_workers]

    def _begin(self, job: _Job) -> None:
        self._advance(job, job.builds.requests(job.commit, clean=job.clean), None)

    def _advance(self, job: _Job, requests: Requests, build: Build | None) -> None:
        try:
            self._work[job] = _Work(requests, requests.send(build) if build else next(requests))
        except StopIteration as end:
            self._work.pop(job, None)
            self._done.append((job, end.value))

    def _gather(self) -> None:
        for job, work in list(self._work.items()):
            future, worker = work.future, work.worker or ""
            if not (future and future.done()):
                continue
            work.future = None
            work.worker = None
            try:
                self._advance(job, work.requests, future.result())
            except _Refused as why:
                self._refused[worker] = f"the worker {worker} is refused: {why}"
                self._progress(Event("note", self._refused[worker]))
            except DamagedError:
                self._builder.drop_damaged()
                self._begin(job)
                self._count_loss(job, work.losses)
            except WorkerLost:
                self._count_loss(job, work.losses)
                text = f"the worker that was building {short(job.commit)} is lost"
                self._progress(Event("note", text))
        self._dispatch()

    def _count_loss(self, job: _Job, before: int) -> None:
        if before + 1 == _MOST_LOSSES:
            raise SetupError(f"workers keep failing to deliver {short(job.commit)}; see their logs")
        if job in self._work:
            self._work[job].losses = before + 1

    def _dispatch(self) -> None:
        workers = self._workers()
        if workers:
            self._last_had_a_worker = time.monotonic()
        elif self._refused or time.monotonic() - self._last_had_a_worker > _PATIENCE:
            lines = ["the cluster has no worker that can build", *self._refused.values()]
            raise SetupError("\n".join(lines))
        for job, work in list(self._work.items()):
            running = [other for other in self._work.values() if other.future]
            idle = [
                worker for worker in workers if all(other.worker != worker for other in running)
            ]
            # The jobs of a stack share projects, which are to be built once.
            under_way = any(_serves(other.request, work.request) for other in running)
            if work.future or under_way or not idle:
                continue
            if self._builder.has(work.request):
                self._begin(job)
                continue
            work.worker = idle[0]
            work.future = self._threads.submit(self._carry_out, work.request, idle[0], work.stop)

    def _carry_out(self, request: BuildRequest, worker: str, stop: threading.Event) -> Build:
        transfer = BuildTransfer(self._client, worker, self._cache, stop)
        plan = request.target.plan
        if (worker, plan) not in self._boots:
            self._boots[worker, plan] = (
                boot() if self._cache.local else self._check(transfer, request)
            )
        return transfer.carry_out(request, self._builder, self._log_bytes)

    def _check(self, transfer: BuildTransfer, request: BuildRequest) -> str:
        """Refuse a worker whose tools differ from this machine's, or return its boot id."""
        try:
            machine, has_sandbox, theirs = transfer.call(self._cache.describe, request.target)
        except (WorkerLost, BisectError):
            raise
        except Exception as error:
            cure = "install this release of bisect-driver on it and on the scheduler"
            raise _Refused(f"{plain(str(error))[:200]}; {cure}") from None
        ours = toolchain_of(request.target)
        differences = [
            f"{name} is {plain(str(theirs.get(name)))!r} there and {ours[name]!r} here"
            for name in ours
            if theirs.get(name) != ours[name]
        ]
        if not has_sandbox:
            differences.append("bubblewrap does not work there")
        if differences:
            raise _Refused("; ".join(differences))
        return machine


def _serves(running: BuildRequest, wanted: BuildRequest) -> bool:
    return running.target.key == wanted.target.key and (running.clean or not wanted.clean)


@contextmanager
def open_pool(
    builder: Builder,
    work: Path,
    log_bytes: int,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Iterator[BuildPool | None]:
    """Start or join the cluster. There is no pool where local workers cannot be kept apart."""
    if scheduler is None and not bubblewrap():
        progress(Event("note", "--workers needs bubblewrap, so builds are made one at a time"))
        yield None
        return
    progress(Event("doing", "starting the workers"))
    name = fingerprint(socket.gethostname(), work)[:16]
    cache = WorkerCache(work, name, None if scheduler else dict(os.environ))
    with connected(workers, scheduler, work / InWork.SLOTS) as client:
        pool = BuildPool(client, cache, builder, log_bytes, workers, progress)
        try:
            yield pool
        finally:
            pool.close()
    if scheduler is None:
        cache.tidy()
