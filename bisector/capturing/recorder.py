"""Run an application with the recording layer."""

import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from bisector.capturing.trace import Trace, read_trace
from bisector.comparing.reference import Reference
from bisector.model import Event, Observation, Progress
from bisector.probing.prober import Attempt, Runner
from bisector.process import System
from bisector.process.native import compile_library
from bisector.recipe import Probe
from bisector.recipe.named import digests
from bisector.storage import empty, require_room
from bisector.testing.limits import with_own_timeout
from bisector.text import fingerprint

_SOURCES = sorted(Path(__file__).with_name("layer").glob("*.[ch]"))

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Side:
    """A driver that works, or one that does not."""

    name: str
    attempt: Callable[[], Attempt]
    """Puts the driver in place, and prepares one run on it."""


@dataclass(frozen=True)
class Sides:
    """The two drivers, and how to run a probe on either."""

    good: Side
    bad: Side
    runner: Callable[[Probe], Runner]


class Recorder:
    """Makes the recordings of one capture, in a folder of their own."""

    def __init__(self, application: Probe, sides: Sides, folder: Path, progress: Progress) -> None:
        self.folder = empty(folder)
        self.runs = 0
        self.refuses_binaries = True
        self._application = application
        self._sides = sides
        self._runner = sides.runner(application)
        self._progress = progress
        self._slowest_pass: float | None = None
        self._outputs = Reference(empty(folder / "outputs"))
        empty(folder / "blobs")

    def record(
        self, side: Side, *, known: Hashes | None = None, wanted: Hashes | None = None
    ) -> Trace:
        """Run the application once, and keep a hash of each launch.

        Contents are kept for the first few launches whose digests are not `known`, and for those
        whose keys are `wanted`.
        """
        attempt = side.attempt()
        self.runs += 1
        self._progress(Event("doing", f"recording the application on {side.name}"))
        folder = empty(self.folder / f"run-{self.runs}")
        for name, hashes in (("known", known), ("wanted", wanted)):
            if hashes is not None:
                # An empty file would mean that there is nothing to compare with.
                np.union1d(hashes, np.zeros(1, np.uint64)).tofile(folder / name)
        variables = {
            "OPENCL_LAYERS": str(self._layer(attempt.driver.system)),
            "BISECT_DRIVER_RECORDING": str(folder),
        }
        if attempt.options:
            variables["BISECT_DRIVER_OPTIONS"] = attempt.options
        if self.refuses_binaries:
            variables["BISECT_DRIVER_REFUSE_BINARIES"] = "1"
        run = self._run(side, replace(attempt, variables=variables))
        require_room([folder], "")
        trace = read_trace(run, folder)
        self._progress(
            Event("done", f"{side.name}: {run.symptom}; launches: {len(trace.launches)}")
        )
        return trace

    def run_plainly(self, side: Side) -> Observation:
        """Run the application once, without the layer."""
        attempt = side.attempt()
        self._progress(Event("doing", f"running the application on {side.name}"))
        return self._run(side, attempt)

    def _run(self, side: Side, attempt: Attempt) -> Observation:
        limits = with_own_timeout(self._application, attempt.limits, self._slowest_pass)
        attempt = replace(attempt, limits=limits)
        if self._application.expect.good:
            if side is self._sides.good and not self._outputs.files():
                attempt = replace(attempt, record=self._outputs)
            else:
                attempt = replace(attempt, against=self._outputs)
        run = self._runner.run(attempt)
        if run.symptom.passed:
            self._slowest_pass = max(run.seconds, self._slowest_pass or 0.0)
        return run

    def _layer(self, system: System) -> Path:
        """Compile the layer. The one for this machine's own system is kept in the cache."""
        if not system.own:
            library = self.folder / f"layer-{system.identity[:8]}" / "library.so"
            return (
                library if library.exists() else compile_library(_SOURCES, library.parent, system)
            )
        key = fingerprint(digests(_SOURCES), platform.machine(), platform.libc_ver())
        library = user_cache_path("bisect-driver") / "layers" / f"{key[:16]}.so"
        if not library.exists():
            library.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=library.parent) as scratch:
                compile_library(_SOURCES, Path(scratch), System()).replace(library)
        return library
