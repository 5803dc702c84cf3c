"""Find the launch that goes wrong. Hashes choose the suspects, and replays decide."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from bisector.capturing.divergence import divergence
from bisector.capturing.layer_records import BinaryRefused, BuildEnded, LaunchLost
from bisector.capturing.recorder import Recorder, Sides
from bisector.capturing.replay import Difference, Replay, Unsteady
from bisector.capturing.result import Capture, Ending
from bisector.capturing.suspects import Suspects
from bisector.capturing.trace import CannotReplay, State, Trace
from bisector.errors import SetupError
from bisector.model import Event, Kind, Progress
from bisector.recipe import Probe
from bisector.testing.set_up_faults import looks_like_set_up

_PRIVATE = "The probe holds the application's source and data. Look at it before you share it."
_QUICK_APPLICATION = 10.0
"""Seconds. One that takes less is always run twice on the good side, to see what varies."""
_MOST_REPLAYS = 24
_FAR_OFF = 0.1
"""No later launch can outrank one that is this far off."""
_AS_BAD = 0.1
"""An earlier launch wins if its distance is at least this share of the worst one's."""
_UNOBSERVED = {
    State.USES_SVM: "it uses shared virtual memory, which may hold pointers",
    State.USES_PIPE: "it uses a pipe",
    State.TOO_LARGE: "it waits for a user event, with too much memory to keep meanwhile",
    State.UNREADABLE: "its memory could not be read",
}


class LaunchSearch:
    """One capture."""

    def __init__(self, application: Probe, sides: Sides, scratch: Path, progress: Progress) -> None:
        self.recorder = Recorder(application, sides, scratch, progress)
        self._application = application
        self._sides = sides
        self._progress = progress
        self._found: list[tuple[Difference, Replay]] = []
        self._replays = 0
        self._unsteady: dict[str, str] = {}
        self._unchecked: dict[str, str] = {}
        """Why a kernel could not be compared, by its name."""
        self._not_reproduced: list[str] = []
        self._agreed = 0

    def run(self, output: Path) -> Capture:
        """Write the probe into `output`, if a launch is found."""
        good = self._record_good()
        if not good.layer_loaded or not (len(good.launches) or good.logged(BuildEnded)):
            return self._ending("inconclusive", why_no_launch(good), good, good)
        goods = [good]
        if good.run.seconds < _QUICK_APPLICATION:
            goods.append(self.recorder.record(self._sides.good))
        known = np.unique(np.concatenate([each.digests for each in goods]))
        bad = self.recorder.record(self._sides.bad, known=known)
        suspects = Suspects(bad, goods)
        self._note_unobserved(bad)
        self._replay_builds(good, bad)
        self._replay_launches(bad, suspects, list(bad.saved))
        self._look_closer(goods, bad, suspects)
        if self._not_reproduced and not self._found and len(goods) == 1:
            self._excuse_races(Suspects(bad, [good, self.recorder.record(self._sides.good)]), bad)
        while chosen := self._choose():
            if found := self._verify(*chosen):
                return self._found_ending(found, output, good, bad)
        return self._empty_ending(good, bad)

    def _record_good(self) -> Trace:
        trace = self.recorder.record(self._sides.good)
        if looks_like_set_up(trace.run.symptom):
            raise SetupError(f"the application cannot run on the good side: {trace.run.symptom}")
        if trace.logged(BinaryRefused) and not (trace.run.symptom.passed and len(trace.launches)):
            self.recorder.refuses_binaries = False  # It has no source to fall back on.
            return self.recorder.record(self._sides.good)
        return trace

    def _note_unobserved(self, trace: Trace) -> None:
        for state, why in _UNOBSERVED.items():
            for name in np.unique(trace.launches["name"][trace.launches["state"] == state]):
                self._unchecked[trace.name(int(name))] = why
        if trace.logged(LaunchLost):
            self._unchecked["the later launches"] = "there were more than the layer records"

    def _replay_builds(self, good: Trace, bad: Trace) -> None:
        """Replay a build that the bad side did not get through."""
        failed_anyway = {call.built for call in good.logged(BuildEnded) if call.error}
        failed = [call.built for call in bad.logged(BuildEnded) if call.error]
        failed = [program for program in failed if program not in failed_anyway]
        for program in (bad.unfinished_builds or failed)[:1]:
            self._attempt(
                "a build", partial(Replay.build, trace=bad, program=program), is_sure=True
            )

    def _replay_launches(self, trace: Trace, suspects: Suspects, indices: list[int]) -> None:
        for index in suspects.in_order(indices):
            if self._is_outranked(index):
                continue
            is_racy = bool(suspects.racy[index])
            went_wrong = suspects.same_inputs[index] or trace.launches["state"][index] <= 0
            is_sure = bool(went_wrong) and not is_racy
            replay = partial(
                Replay.launch, trace=trace, index=index, is_sure=is_sure, is_racy=is_racy
            )
            self._attempt(trace.kernel(index), replay, is_sure=is_sure)

    def _look_closer(self, goods: list[Trace], bad: Trace, suspects: Suspects) -> None:
        """Record once more, for the contents of launches that the hashes point to."""
        last = np.flatnonzero(bad.launches["state"] == State.RUNNING).tolist()
        wanted = [*last[:2], *suspects.outliers()]
        wanted = [index for index in wanted if index in last or not self._is_outranked(index)]
        slowest = None if self._found or last else suspects.slowest()
        if slowest is not None:
            wanted.append(slowest)
        if not wanted:
            return
        again = self.recorder.record(self._sides.bad, wanted=bad.keys[wanted])
        timed = [
            n for n in again.saved if slowest is not None and again.keys[n] == bad.keys[slowest]
        ]
        self._replay_launches(again, Suspects(again, goods), list(again.saved))
        if timed and not self._found:
            index = timed[0]
            self._attempt(
                again.kernel(index), partial(Replay.timed_launch, trace=again, index=index)
            )
        for index in set(wanted) - {slowest}:
            if bad.keys[index] not in again.keys[list(again.saved)]:
                self._unchecked[bad.kernel(index)] = "its contents could not be kept"

    def _is_outranked(self, index: int) -> bool:
        return any(
            each.distance >= _FAR_OFF and (each.index is None or each.index < index)
            for each, _ in self._found
            if each.symptom.kind is not Kind.COMPILE_ERROR
        )

    def _attempt(
        self, name: str, run: Callable[[Replay], Difference | None], *, is_sure: bool = False
    ) -> None:
        if name in self._unsteady:
            return
        if self._replays >= _MOST_REPLAYS:
            self._unchecked[name] = f"only {_MOST_REPLAYS} launches are replayed"
            return
        self._replays += 1
        self._progress(Event("doing", f"replaying {name}"))
        folder = self.recorder.folder / f"replay-{self._replays}"
        replay = Replay(self._sides, self._application, folder)
        try:
            found = run(replay)
        except Unsteady as error:
            self._unsteady[name] = str(error)
        except CannotReplay as error:
            self._unchecked[name] = str(error)
        else:
            if found:
                self._found.append((found, replay))
                return
            self._agreed += 1
            # With a tolerance, outputs that differ may well pass.
            if is_sure and not self._application.spec.compare.model_fields_set:
                self._not_reproduced.append(name)
        shutil.rmtree(folder)

    def _excuse_races(self, suspects: Suspects, bad: Trace) -> None:
        for name in np.unique(bad.launches["name"][suspects.racy]):
            self._unsteady[bad.name(int(name))] = (
                "its outputs vary from run to run on the good side"
            )

    def _choose(self) -> tuple[Difference, Replay] | None:
        """Take the first of the launches that are about as far off as the worst one."""
        if not self._found:
            return None
        worst = max(each.distance for each, _ in self._found)
        as_bad = [pair for pair in self._found if pair[0].distance >= _AS_BAD * worst]
        chosen = min(as_bad, key=lambda pair: np.inf if pair[0].index is None else pair[0].index)
        self._found.remove(chosen)
        return chosen

    def _verify(self, difference: Difference, replay: Replay) -> Difference | None:
        name = difference.kernel or "a build"
        try:
            if found := replay.verified(difference):
                return found
            self._not_reproduced.append(name)
        except CannotReplay as error:
            self._unsteady[name] = str(error)
        return None

    def _found_ending(self, found: Difference, output: Path, good: Trace, bad: Trace) -> Capture:
        shutil.copytree(found.folder, output, dirs_exist_ok=True)
        what = "a build" if found.index is None else f"launch {found.index}, of {found.kernel},"
        reason = f"{what} goes wrong. Its replay fails on the bad side and passes on the good one"
        others = sorted((each for each, _ in self._found), key=lambda each: -each.distance)
        ending = self._ending("found", reason, good, bad, found.index or 0)
        allowance = [str(found.allowance)] if found.allowance else []
        return replace(
            ending,
            launch=None if found.index is None else found.launch,
            symptom=found.symptom,
            probe=output / "probe.yaml",
            specification=found.allowance,
            others=tuple(each.launch for each in others),
            notes=(*allowance, *found.notes, *ending.notes, _PRIVATE),
        )

    def _empty_ending(self, good: Trace, bad: Trace) -> Capture:
        unexplained = [name for name in self._not_reproduced if name not in self._unsteady]
        if unexplained:
            reason = f"{unexplained[0]} goes wrong in the application, but not in its replay"
        elif not len(good.launches):
            reason = why_no_launch(good)
        elif bad.run.symptom.signature != good.run.symptom.signature:
            reason = "the application's outcome differs, and no launch that was compared does"
        elif not len(bad.launches):
            reason = f"on the bad side, {why_no_launch(bad)}"
        elif self._unchecked:
            reason = "no launch that was compared differs, and some could not be compared"
        else:
            reason = f"none of {len(bad.launches)} launches gives other outputs for the same inputs"
            if self._agreed:
                reason += f". {self._agreed} had other hashes, and agreed when replayed"
            return self._ending("same", reason, good, bad)
        return self._ending("inconclusive", reason, good, bad)

    def _ending(
        self,
        status: Ending,
        reason: str,
        good: Trace,
        bad: Trace,
        found: int | None = None,
    ) -> Capture:
        notes = [f"{name} is not blamed: {why}." for name, why in self._unsteady.items()]
        notes += [f"{name} cannot be replayed: {why}." for name, why in self._unchecked.items()]
        outcomes = {"good": good.run.symptom}
        if bad is not good:
            outcomes["bad"] = bad.run.symptom
        differences = divergence(good, bad, found) if bad is not good else []
        return Capture(
            status=status,
            reason=reason,
            divergence=tuple(differences),
            launches=len(bad.launches),
            application=outcomes,
            application_runs=self.recorder.runs,
            notes=tuple(notes),
        )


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
