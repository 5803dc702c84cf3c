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
from typing import Any

from bisector.building.builder import Builder, Orders
from bisector.building.objects import DamagedError
from bisector.building.store import Build
from bisector.building.target import Order
from bisector.errors import BisectError, SetupError
from bisector.model import Event, Progress
from bisector.probing.device import boot
from bisector.process import bubblewrap
from bisector.recipe import Recipe
from bisector.remote.cluster import connected
from bisector.remote.courier import Courier, Gone
from bisector.remote.depot import Depot, toolchain_of
from bisector.text import fingerprint, plain, short

Job = tuple[str, bool]
"""A commit, and whether its build is to be clean."""

_PATIENCE = 60.0
"""Seconds to wait for a worker, when there is none."""
_MOST_LOSSES = 4


class _Refused(Exception):
    """The worker would not build what this machine would."""


@dataclass
class _Work:
    orders: Orders
    order: Order
    worker: str | None = None
    future: Future[Build] | None = None
    stop: threading.Event = field(default_factory=threading.Event)
    losses: int = 0


class Farm:
    """All but the couriers runs in the caller's thread."""

    def __init__(
        self,
        client: Any,
        depot: Depot,
        builder: Builder,
        log_bytes: int,
        most: int | None,
        progress: Progress,
    ) -> None:
        self._client, self._depot, self._builder = client, depot, builder
        self._log_bytes, self._most, self._progress = log_bytes, most, progress
        self._threads = ThreadPoolExecutor(1024)
        self._work: dict[Job, _Work] = {}
        self._done: list[tuple[str, Build]] = []
        self._refused: dict[str, str] = {}
        self._boots: dict[tuple[str, str], str] = {}
        """For each worker and plan that were checked, which machine that is."""
        self._toolchains: dict[str, dict[str, str]] = {}
        self._last_worker = time.monotonic()

    @property
    def size(self) -> int:
        return max(len(self._workers()), 1)

    @property
    def busy(self) -> list[Job]:
        return list(self._work)

    @property
    def free(self) -> int:
        return max(self.size - len(self._work), 0)

    def start(self, commit: str, *, clean: bool) -> None:
        if (commit, clean) not in self._work:
            self._advance((commit, clean), self._builder.orders(commit, clean=clean), None)
            self._dispatch()

    def cancel(self, commit: str, clean: bool) -> None:
        self._work.pop((commit, clean)).stop.set()
        self._progress(Event("done", f"{short(commit)} no longer matters; its build is stopped"))

    def wait(self, seconds: float) -> None:
        """Until a build ends, at the most."""
        futures = [work.future for work in self._work.values() if work.future]
        wait(futures, seconds, FIRST_COMPLETED) if futures else time.sleep(seconds / 4)

    def collect(self) -> list[tuple[str, Build]]:
        """The builds that have ended since the last call. They are in the store."""
        self._gather()
        done, self._done = self._done, []
        return done

    def build(self, commit: str, *, clean: bool) -> Build:
        self.start(commit, clean=clean)
        while (commit, clean) in self._work:
            self.wait(1.0)
            self._gather()
        ended = max(
            (item for item in self._done if item[0] == commit), key=lambda item: item[1].clean
        )
        self._done.remove(ended)
        return ended[1]

    def quiet(self, machine: str) -> None:
        """Wait until no build runs on the machine with this boot id, or may be doing so."""
        while any(
            self._boots.get((work.worker or "", work.order.target.plan), machine) == machine
            for work in self._work.values()
        ):
            self.wait(1.0)
            self._gather()

    def close(self) -> None:
        for work in self._work.values():
            work.stop.set()
        self._threads.shutdown()
        for worker in self._workers() if self._depot.environment is None else ():
            with suppress(Exception):
                Courier(self._client, worker, self._depot, threading.Event()).call(self._depot.tidy)

    def _workers(self) -> list[str]:
        return sorted(self._client.nthreads().keys() - self._refused.keys())[: self._most]

    def _advance(self, job: Job, orders: Orders, build: Build | None) -> None:
        try:
            self._work[job] = _Work(orders, orders.send(build) if build else next(orders))
        except StopIteration as end:
            self._work.pop(job, None)
            self._done.append((job[0], end.value))

    def _gather(self) -> None:
        for job, work in list(self._work.items()):
            if not (work.future and work.future.done()):
                continue
            worker, future, work.worker, work.future = work.worker or "", work.future, None, None
            try:
                self._advance(job, work.orders, future.result())
            except _Refused as why:
                self._refused[worker] = f"the worker {worker} is refused: {why}"
                self._progress(Event("note", self._refused[worker]))
            except DamagedError:
                self._builder.mend()
                self._advance(job, self._builder.orders(job[0], clean=job[1]), None)
                self._lose(job, work.losses)
            except Gone:
                self._lose(job, work.losses)
                self._progress(
                    Event("note", f"the worker that was building {short(job[0])} is lost")
                )
        self._dispatch()

    def _lose(self, job: Job, before: int) -> None:
        if before + 1 == _MOST_LOSSES:
            raise SetupError(f"workers keep failing to deliver {short(job[0])}; see their logs")
        if job in self._work:
            self._work[job].losses = before + 1

    def _dispatch(self) -> None:
        workers = self._workers()
        if workers:
            self._last_worker = time.monotonic()
        elif self._refused or time.monotonic() - self._last_worker > _PATIENCE:
            raise SetupError(
                "\n".join(["the cluster has no worker that can build", *self._refused.values()])
            )
        for job, work in list(self._work.items()):
            running = [other for other in self._work.values() if other.future]
            idle = [w for w in workers if all(other.worker != w for other in running)]
            # The jobs of a stack share projects, which are to be built once.
            key = work.order.target.key
            if (
                work.future
                or not idle
                or any(
                    other.order.target.key == key and other.order.clean >= work.order.clean
                    for other in running
                )
            ):
                continue
            if self._builder.has(work.order):
                self._advance(job, self._builder.orders(job[0], clean=job[1]), None)
                continue
            work.worker = idle[0]
            work.future = self._threads.submit(self._carry_out, work.order, idle[0], work.stop)

    def _carry_out(self, order: Order, worker: str, stop: threading.Event) -> Build:
        courier, target = Courier(self._client, worker, self._depot, stop), order.target
        if self._depot.environment is not None:
            self._boots[worker, target.plan] = boot()
        if (worker, target.plan) not in self._boots:
            self._boots[worker, target.plan] = self._check(courier, order)
        return courier.carry_out(order, self._builder, self._log_bytes)

    def _check(self, courier: Courier, order: Order) -> str:
        target = order.target
        if target.plan not in self._toolchains:
            self._toolchains[target.plan] = toolchain_of(target)
        try:
            found = courier.call(self._depot.describe, target)
        except (Gone, BisectError):
            raise
        except Exception as error:
            cure = "install this release of bisect-driver on it and on the scheduler"
            raise _Refused(f"{plain(str(error))[:200]}; {cure}") from None
        ours, theirs = self._toolchains[target.plan], found["toolchain"]
        differences = [
            f"{name} is {plain(str(theirs.get(name)))!r} there and {ours[name]!r} here"
            for name in ours
            if theirs.get(name) != ours[name]
        ]
        differences += ["bubblewrap does not work there"] * (not found["sandbox"])
        if differences:
            raise _Refused("; ".join(differences))
        return str(found["boot"])


@contextmanager
def open_farm(
    recipe: Recipe,
    builder: Builder,
    work: Path,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Iterator[Farm | None]:
    if scheduler is None and not bubblewrap():
        progress(Event("note", "--workers needs bubblewrap, so builds are made one at a time"))
        yield None
        return
    progress(Event("doing", "starting the workers"))
    name = fingerprint(socket.gethostname(), work)[:16]
    depot = Depot(work, name, None if scheduler else dict(os.environ))
    with connected(workers, scheduler, work / "slots") as client:
        farm = Farm(client, depot, builder, recipe.spec.limits.log, workers, progress)
        try:
            yield farm
        finally:
            farm.close()
    if scheduler is None:
        depot.tidy()
