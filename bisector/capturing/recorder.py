"""Run an application with the recording layer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bisector.capturing.trace import Trace, read_trace
from bisector.comparing.reference import Reference
from bisector.model import DeviceFacts, Event, Observation, Progress, Symptom
from bisector.probing.attempt import Attempt
from bisector.probing.prober import Runner
from bisector.process import System
from bisector.process.native import cached_library, compile_library
from bisector.recipe import Probe
from bisector.storage import empty, read_record, require_room, write_record
from bisector.testing.limits import with_own_timeout
from bisector.text import fingerprint

_SOURCES = sorted(Path(__file__).with_name("layer").glob("*.[ch]"))

FORMAT = 1
_RUN = "run.json"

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
    """Makes the recordings of one capture. Those that its folder has already are not made again."""

    def __init__(self, application: Probe, sides: Sides, folder: Path, progress: Progress) -> None:
        self.folder = folder
        self.runs = 0
        self.refuses_binaries = True
        self._application = application
        self._sides = sides
        self._runner = sides.runner(application)
        self._progress = progress
        self._slowest_pass: float | None = None
        self._outputs = Reference(folder / "outputs")
        for path in (self._outputs.directory, folder / "blobs"):
            path.mkdir(parents=True, exist_ok=True)

    def device_of(self, side: Side) -> DeviceFacts | Symptom:
        """Ask the side's device what it is, or give the reason why it has none."""
        run = self._runner.run(replace(side.attempt(), only_the_device=True))
        return run.about or run.symptom

    def record(self, side: Side, **hashes: Hashes) -> Trace:
        """Run the application once, and keep a hash of each launch.

        Contents are kept for the launches whose hashes are not `known`, whose keys are `wanted`,
        or whose kernels are `printing`.
        """
        self.runs += 1
        folder = self.folder / f"run-{self.runs}-{fingerprint(side.name, list(hashes))[:8]}"
        run = read_record(folder / _RUN, Observation, FORMAT, renewable=True)
        if run is None:
            self._progress(Event("note", f"recording the application on {side.name}"))
            run = self._record(side, empty(folder), hashes)
            write_record(folder / _RUN, run, FORMAT)
        elif run.symptom.passed:
            self._slowest_pass = max(run.seconds, self._slowest_pass or 0.0)
        trace = read_trace(run, folder)
        self._progress(
            Event("done", f"{side.name}: {run.symptom}; launches: {len(trace.launches)}")
        )
        return trace

    def _record(self, side: Side, folder: Path, hashes: dict[str, Hashes]) -> Observation:
        attempt = side.attempt()
        for name, values in hashes.items():
            # An empty file would mean that there is nothing to compare with.
            np.union1d(values, np.zeros(1, np.uint64)).tofile(folder / name)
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
        return run

    def run_plainly(self, side: Side) -> Observation:
        """Run the application once, without the layer."""
        attempt = side.attempt()
        self.runs += 1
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
        if system.own:
            return cached_library(_SOURCES)
        library = self.folder / f"layer-{system.identity[:8]}" / "library.so"
        return library if library.exists() else compile_library(_SOURCES, library.parent, system)
