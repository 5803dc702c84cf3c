"""Find the launch that goes wrong. A launch is cleared by its hashes, or by a replay."""

import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bisector.capturing.bulk_replay import BulkReplay
from bisector.capturing.coverage import Coverage
from bisector.capturing.divergence import divergence
from bisector.capturing.layer_records import BinaryRefused, BuildEnded
from bisector.capturing.recorded_launches import RecordedKernels
from bisector.capturing.recorder import Recorder, Sides
from bisector.capturing.replay import VARIES, Difference, Replay
from bisector.capturing.result import Capture, Ending, WrongLaunch
from bisector.capturing.trace import CannotReplay, State, Trace
from bisector.errors import SetupError
from bisector.model import DeviceFacts, Event, Kind, Progress, Symptom
from bisector.probing.programs import steady_difference
from bisector.recipe import Probe
from bisector.testing.set_up_faults import looks_like_set_up
from bisector.workspace.options import Clock

_PRIVATE = "The probe holds the application's source and data. Look at it before you share it."
_NOT_REPRODUCED = "it goes wrong in the application, but not in its replay"
_AS_BAD = 0.1
"""An earlier launch wins if its distance is at least this share of the worst one's."""
_MOST_PROBES = 12
_MOST_PROBES_OF_A_KERNEL = 2
_MOST_OTHERS = 10
_MOST_WANTED = 1000
"""So many launches are asked for by their keys, when the application is recorded again."""
# A kernel has lost time if it takes this many times as long, and the loss is large enough to feel.
_SLOWER = 1.5
_LEAST_SECONDS_LOST = 0.2
_LEAST_SHARE_LOST = 0.1


class LaunchSearch:
    """One capture. With the same `scratch`, another goes on where this one was cut off."""

    def __init__(
        self, application: Probe, sides: Sides, scratch: Path, progress: Progress, clock: Clock
    ) -> None:
        self._recorder = Recorder(application, sides, scratch, progress)
        self._application = application
        self._sides = sides
        self._probe_folder = scratch / "probe" / "probe"
        self._progress = progress
        self._clock = clock
        good, bad = map(self._recorder.device_of, (sides.good, sides.bad))
        if isinstance(good, Symptom):
            raise SetupError(f"{sides.good.name} cannot run the application: {good}")
        self.problem = bad if isinstance(bad, Symptom) else None
        """Why the bad side has no device."""
        self.devices = [each for each in (good, bad) if isinstance(each, DeviceFacts)]
        """The good side's, and the bad side's if it has one."""
        self._kernels = RecordedKernels(scratch / "kernels", good)
        self._replays = BulkReplay(sides, application, self._kernels, progress, clock)
        self._suspects: dict[int, tuple[WrongLaunch, Trace, int]] = {}
        """For each launch that differs: how, and the recording and the place of its contents."""
        self._probes: Counter[str] = Counter()

    def run(self, output: Path) -> Capture:
        """Write the probe into `output`, if a launch is found."""
        good = self._good = self._bad = self._record_good()
        self._coverage = Coverage(good, good, [])
        if not good.layer_loaded or not (len(good.launches) or good.logged(BuildEnded)):
            return self._ending("inconclusive", why_no_launch(good))
        printing = self._kernels.printing(good)
        hashes = {"known": good.digests, "printing": np.array(printing, np.uint64)}
        bad = self._bad = self._recorder.record(self._sides.bad, **hashes)
        self._coverage = Coverage(bad, good, [*printing, *self._kernels.printing(bad)])
        self._compare(bad, {index: index for index in bad.saved})
        found = self._failed_build() or self._likeliest() or self._look_closer()
        return self._found_ending(found, output) if found else self._empty_ending()

    def _record_good(self) -> Trace:
        trace = self._recorder.record(self._sides.good)
        if looks_like_set_up(trace.run.symptom):
            raise SetupError(f"the application cannot run on the good side: {trace.run.symptom}")
        if trace.logged(BinaryRefused) and not (trace.run.symptom.passed and len(trace.launches)):
            self._recorder.refuses_binaries = False  # It has no source to fall back on.
            return self._recorder.record(self._sides.good)
        return trace

    def _compare(self, trace: Trace, numbers: dict[int, int]) -> None:
        """Replay what a recording has kept. `numbers` has each one's index in the first."""
        outcomes = self._replays.run(trace)
        varying = {(trace.kernel(each.index), name) for each in outcomes for name in each.varying}
        for outcome in outcomes:
            index, kernel = numbers[outcome.index], trace.kernel(outcome.index)
            steady = [each for each in outcome.differences if (kernel, each.name) not in varying]
            self._coverage.compared(index)
            if outcome.error or len(steady) < len(outcome.differences):
                self._coverage.not_compared([index], outcome.error or VARIES)
            if steady:
                worst = max(steady, key=lambda each: each.distance)
                detail = f"{worst.name}: {worst.detail}"
                symptom = Symptom(Kind.WRONG_RESULT, detail, message=worst.category)
                launch = WrongLaunch(index, kernel, worst.distance, symptom)
                self._suspects[index] = launch, trace, outcome.index
        for place, index in numbers.items():
            if trace.launches["state"][place] <= State.RUNNING:  # It crashed, hung or was refused.
                launch = WrongLaunch(index, trace.kernel(place), 1.0, trace.run.symptom)
                self._suspects[index] = launch, trace, place

    def _failed_build(self) -> Difference | None:
        """Replay a build that the bad side did not get through."""
        good, bad = self._good, self._bad
        failed_anyway = {call.built for call in good.logged(BuildEnded) if call.error}
        failed = [call.built for call in bad.logged(BuildEnded) if call.error]
        failed = [program for program in failed if program not in failed_anyway]
        for program in (bad.unfinished_builds or failed)[:1]:
            with suppress(CannotReplay):
                return self._probe("a build", partial(Replay.build, trace=bad, program=program))
        return None

    def _likeliest(self) -> Difference | None:
        """Make probes of the suspects, until one tells the sides apart by itself."""
        while self._suspects:
            worst = max(launch.distance for launch, _, _ in self._suspects.values())
            least = _AS_BAD * worst
            index = min(n for n, (each, _, _) in self._suspects.items() if each.distance >= least)
            launch, trace, place = self._suspects.pop(index)
            assert launch.kernel
            try:
                replay = partial(Replay.launch, trace=trace, index=place)
                if found := self._probe(launch.kernel, replay):
                    self._coverage.compared(index)
                    return replace(found, index=index)
                why = _NOT_REPRODUCED
            except CannotReplay as error:
                why = str(error)
            given_up = [index]
            if self._probes[launch.kernel] >= _MOST_PROBES_OF_A_KERNEL or why == VARIES:
                given_up += [
                    n for n, each in self._suspects.items() if each[0].kernel == launch.kernel
                ]
            self._coverage.not_compared(given_up, why)
            self._suspects = {n: each for n, each in self._suspects.items() if n not in given_up}
        return None

    def _probe(self, name: str, run: Callable[[Replay], Difference | None]) -> Difference | None:
        if self._probes.total() >= _MOST_PROBES or self._clock.out_of_time:
            raise CannotReplay("it differs, and there was no time left to make a probe of it")
        self._probes[name] += 1
        self._progress(Event("note", f"making a probe of {name}"))
        folder = self._probe_folder
        replay = Replay(self._sides, self._application, folder, self._kernels, self.devices)
        found = run(replay)
        return found and replay.verified(found)

    def _look_closer(self) -> Difference | None:
        """Record once more, for launches whose contents can only be kept before they run."""
        bad = self._bad
        states = bad.launches["state"]
        has_failed = not bad.run.symptom.passed
        cut_off = np.isin(states, (State.RUNNING, State.HELD_BACK)) & has_failed
        same_inputs = (states == State.DONE) & np.isin(bad.launches["inputs"], self._good.digests)
        unsaved = [n for n in self._coverage.open if n not in bad.saved]
        wanted = [n for n in unsaved if cut_off[n] or same_inputs[n]][:_MOST_WANTED]
        slowest = None if has_failed else _slowest(bad, self._good)
        keys = bad.keys[wanted if slowest is None else [*wanted, slowest]]
        if not len(keys) or self._clock.out_of_time:
            return None
        again = self._recorder.record(self._sides.bad, wanted=keys)
        numbers = dict(zip(bad.keys.tolist(), range(len(states)), strict=True))
        places = {place: numbers[int(again.keys[place])] for place in again.saved}
        if wanted:
            self._compare(again, places)
        found = self._likeliest()
        for place in (place for place, index in places.items() if index == slowest and not found):
            with suppress(CannotReplay):
                timed = partial(Replay.timed_launch, trace=again, index=place)
                found = self._probe(again.kernel(place), timed)
        return found

    def _found_ending(self, found: Difference, output: Path) -> Capture:
        shutil.copytree(self._probe_folder, output, dirs_exist_ok=True)
        what = "a build" if found.index is None else f"launch {found.index}, of {found.kernel},"
        reason = f"{what} goes wrong. Its replay fails on the bad side and passes on the good one"
        others = sorted(
            (each for each, _, _ in self._suspects.values()), key=lambda each: -each.distance
        )
        ending = self._ending("found", reason, found.index or 0)
        allowance = [str(found.allowance)] if found.allowance else []
        return replace(
            ending,
            launch=None if found.index is None else found,
            symptom=found.symptom,
            probe=output / "probe.yaml",
            specification=found.allowance,
            others=tuple(others[:_MOST_OTHERS]),
            notes=(*allowance, *found.notes, *ending.notes, _PRIVATE),
        )

    def _empty_ending(self) -> Capture:
        if doubt := self._why_not_the_same():
            return self._ending("inconclusive", doubt)
        count = len(self._bad.launches)
        return self._ending(
            "same", f"none of {count} launches gives other outputs for the same inputs"
        )

    def _why_not_the_same(self) -> str | None:
        good, bad, coverage = self._good, self._bad, self._coverage
        unexplained = [n for n, why in coverage.open.items() if why == _NOT_REPRODUCED]
        left_out = np.flatnonzero(~np.isin(good.launches["name"], bad.launches["name"]))
        if unexplained:
            return (
                f"{bad.kernel(unexplained[0])} goes wrong in the application, but not in its replay"
            )
        if not len(good.launches):
            return why_no_launch(good)
        if bad.run.symptom.signature != good.run.symptom.signature:
            return "the application's outcome differs, and no launch that was compared does"
        if not len(bad.launches):
            return f"on the bad side, {why_no_launch(bad)}"
        if coverage.open:
            return "no launch that was compared differs, and some could not be compared"
        if coverage.unseen:
            return f"no launch that was recorded differs, but {coverage.unseen[0]}"
        if len(left_out):
            return f"only the good side launches {good.kernel(int(left_out[0]))}"
        run, sides = self._recorder.run_plainly, self._sides
        again = partial(run, sides.good), partial(run, sides.bad)
        if difference := steady_difference(good.run, bad.run, *again):
            return f"no launch differs, but on the bad side {difference}"
        return None

    def _ending(self, status: Ending, reason: str, found: int | None = None) -> Capture:
        good, bad, coverage = self._good, self._bad, self._coverage
        outcomes = {"good": good.run.symptom}
        if bad is not good:
            outcomes["bad"] = bad.run.symptom
        return Capture(
            status=status,
            reason=reason,
            divergence=tuple(divergence(good, bad, found) if bad is not good else ()),
            launches=len(bad.launches),
            compared=len(bad.launches) - len(coverage.open),
            not_compared=coverage.reasons,
            application=outcomes,
            application_runs=self._recorder.runs,
            notes=(*good.run.notes, *coverage.notes),
        )


def _slowest(bad: Trace, good: Trace) -> int | None:
    """Give a usual launch of the kernel that lost the most time, if any lost much."""
    ours, theirs = bad.seconds_by_name(), good.seconds_by_name()
    lost = {name: ours[name] - theirs[name] for name in ours.keys() & theirs.keys()}
    least = max(_LEAST_SECONDS_LOST, _LEAST_SHARE_LOST * good.run.seconds)
    name = max(lost, key=lambda name: lost[name], default=None)
    if name is None or lost[name] < least or ours[name] < _SLOWER * theirs[name]:
        return None
    nanoseconds = bad.launches["nanoseconds"]
    indices = np.flatnonzero((bad.launches["name"] == np.uint64(name)) & (nanoseconds > 0))
    return int(indices[np.argsort(nanoseconds[indices])][len(indices) // 2])


def why_no_launch(trace: Trace) -> str:
    if not trace.run.symptom.passed:
        return f"the application launched no kernel before it ended in {trace.run.symptom}"
    if trace.layer_loaded:
        return (
            "the application launched no kernel. It may have fallen back to the CPU in silence; "
            "OpenCV does unless OPENCV_OPENCL_DEVICE names the device, such as `:CPU:`"
        )
    if trace.run.library:
        return (
            "the application's OpenCL loader did not load the recording layer; it needs ocl-icd "
            "2.3 or a Khronos loader from 2021 on"
        )
    return "the application never loaded the driver"
