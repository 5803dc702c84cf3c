"""Write one recorded launch as a probe, and see whether it tells the two sides apart."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np

from bisector.capturing.programs import write_program
from bisector.capturing.recorded_launches import RecordedKernel, RecordedKernels
from bisector.capturing.recorder import Side, Sides
from bisector.capturing.result import WrongLaunch
from bisector.capturing.trace import CannotReplay, Trace
from bisector.comparing.allowance import Allowance, allowance
from bisector.comparing.distance import Distance, distance
from bisector.comparing.element_types import float_type_of
from bisector.comparing.reference import Reference
from bisector.errors import InputError
from bisector.model import DeviceFacts, Kind, Observation, Symptom, median_metric
from bisector.probe_plan import is_output, output_name
from bisector.recipe import Probe, load_probe
from bisector.recipe.probe_writer import CAPTURED, Settings, as_yaml
from bisector.search.matching import NO_VERDICT
from bisector.search.metrics import measure_change
from bisector.storage import empty
from bisector.testing.limits import with_own_timeout

VARIES = "its outputs vary from run to run on the good side"
_CHECKS = 2
"""The good side is run this often against its own outputs, to find those that vary."""
_TRIES_FOR_A_FLAKY_FAULT = 4
_TIMED_SECONDS = 0.5
_MOST_TIMED_RUNS = 200
_NOTICEABLE_SLOWDOWN = 0.25
# A gross fault gets a tolerance far below it, so that another rounding does not look like it.
_GROSS = 1e-3
_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Difference(WrongLaunch):
    """What a probe that tells the sides apart has shown. A build has no `index` and no `kernel`."""

    allowance: Allowance | None = None
    notes: tuple[str, ...] = ()


class Replay:
    """One launch or one build, as a probe in `folder`. Methods raise CannotReplay."""

    def __init__(
        self,
        sides: Sides,
        application: Probe,
        folder: Path,
        kernels: RecordedKernels,
        devices: Sequence[DeviceFacts],
    ) -> None:
        self._sides = sides
        self._kernels = kernels
        self._devices = devices
        self._folder = empty(folder)
        self._settings: Settings = {"version": 1, "about": CAPTURED}
        if compare := application.spec.compare.model_dump(by_alias=True, exclude_defaults=True):
            self._settings["compare"] = compare
        if application.spec.timeout:
            self._settings["timeout"] = application.spec.timeout
        self._slowest_pass: float | None = None

    def build(self, trace: Trace, program: str) -> Difference | None:
        self._settings |= write_program(trace.blobs, program, "", self._folder)
        self._settings["compile-only"] = True
        self._passing_run()
        symptom = self._run(self._sides.bad).symptom
        return None if symptom.passed else Difference(None, None, 1.0, symptom)

    def launch(self, trace: Trace, index: int) -> Difference | None:
        """Return the difference, if there is one. The application went wrong here."""
        kernel = self._write_launch(trace, index)
        expected = Reference(empty(self._folder.with_name("good")))
        self._passing_run(record=expected)
        if self._read_bytes_as_floats(kernel, expected):
            self._passing_run(record=Reference(empty(expected.directory)))
        actual = Reference(empty(self._folder.with_name("bad")))
        run = self._failing_run(against=expected, record=actual)
        if run is None:
            return None
        if run.symptom.kind in NO_VERDICT:
            raise CannotReplay(f"on the bad side, the replay ends in {run.symptom}")
        found = Difference(index, kernel.name, 1.0, run.symptom)
        varying = self._varying_outputs(expected)
        if varying:
            note = f"{', '.join(sorted(varying))} varies on the good side, and is not compared."
            found = replace(found, notes=(note,))
        outputs = self._keep_expected(expected, varying)
        if run.symptom.kind is not Kind.WRONG_RESULT:
            return found
        differs = run.facts.get("differs", ())
        if "printf" in differs and "printf" not in varying:
            printed = expected.load("printf")
            assert printed is not None
            self._settings["expect"]["printf"] = printed.tobytes().decode()
            return found
        differing = [name for name in differs if name in outputs]
        if not differing:
            raise CannotReplay(VARIES)
        pairs = [(actual.load(name), expected.load(name)) for name in differing]
        distances = [distance(a, b) for a, b in pairs if a is not None and b is not None]
        return self._measured(found, kernel, max(distances, key=lambda each: each.relative))

    def timed_launch(self, trace: Trace, index: int) -> Difference | None:
        self._write_launch(trace, index)
        seconds = max(int(trace.launches["nanoseconds"][index]) / 1e9, 1e-6)
        self._settings["runs"] = min(ceil(_TIMED_SECONDS / seconds), _MOST_TIMED_RUNS)
        self._settings |= {"metric": {"better": "lower"}, "expect": {}}
        runs: dict[str, list[Observation]] = {"good": [self._passing_run()], "bad": []}

        def timed(name: str, side: Side) -> Observation:
            runs[name].append(self._run(side))
            return runs[name][-1]

        turns = [partial(timed, "good", self._sides.good), partial(timed, "bad", self._sides.bad)]
        change = measure_change(
            turns, baseline=0, old=0, new=1, better="lower", threshold=_NOTICEABLE_SLOWDOWN
        )
        if change is None or change.moved != "worse":
            return None
        good, bad = median_metric(runs["good"]), median_metric(runs["bad"])
        symptom = Symptom(Kind.SLOW, f"the replay takes {bad:.3g} s, against {good:.3g} s")
        return Difference(index, trace.kernel(index), 0.0, symptom)

    def verified(self, found: Difference) -> Difference | None:
        """Run the probe as it is written, on both sides."""
        if found.symptom.kind is not Kind.WRONG_RESULT:
            self._probe()
            return found
        self._passing_run()
        run = self._failing_run()
        return replace(found, symptom=run.symptom) if run else None

    def _write_launch(self, trace: Trace, index: int) -> RecordedKernel:
        kernel = self._kernels.of(trace, index)
        shutil.copytree(kernel.folder, self._folder, dirs_exist_ok=True)
        self._settings |= kernel.launch_settings(trace, index)
        for name, argument in self._settings["args"].items():
            if "file" in argument:
                shutil.copyfile(argument["file"], self._folder / f"{name}.bin")
                argument["file"] = f"{name}.bin"
        return kernel

    def _read_bytes_as_floats(self, kernel: RecordedKernel, outputs: Reference) -> bool:
        """Change the type of each output that has no telling one. Says whether there was any."""
        changed = False
        for name in kernel.untyped(self._settings["args"]):
            argument, array = self._settings["args"][name], outputs.load(name)
            if array is not None and (type_name := float_type_of(array.reshape(-1).view(np.uint8))):
                argument["buffer"] = type_name
                del argument["count"]
                changed = True
        return changed

    def _varying_outputs(self, expected: Reference) -> set[str]:
        varying: set[str] = set()
        for _ in range(_CHECKS):
            run = self._run(self._sides.good, against=expected)
            if not run.symptom.passed and "differs" not in run.facts:
                raise CannotReplay(f"on the good side, the replay sometimes ends in {run.symptom}")
            varying.update(run.facts.get("differs", ()))
        return varying

    def _keep_expected(self, expected: Reference, varying: set[str]) -> set[str]:
        """Write the good side's steady outputs into the probe, and return their names."""
        launch = self._probe().plan["cases"][0]
        files = {}
        kept: set[str] = set()
        for argument in filter(is_output, launch["args"]):
            name, layout = argument["name"], argument["layout"]
            members = {output_name(launch, name, each["name"]): each for each in layout["members"]}
            if varying & members.keys():
                self._settings["args"][name]["role"] = "in"
                continue
            files[name] = f"{name}.expected.bin"
            copy = shutil.copyfile(argument["file"], self._folder / files[name])
            raw = np.memmap(copy, np.uint8, "r+").reshape(-1, layout["size"])
            for output, member in members.items():
                values = expected.load(output)
                assert values is not None
                columns = np.ascontiguousarray(values).view(np.uint8).reshape(len(raw), -1)
                raw[:, member["offset"] : member["offset"] + columns.shape[1]] = columns
            kept |= members.keys()
        self._settings["expect"] = {"files": files}
        return kept

    def _measured(self, found: Difference, recorded: RecordedKernel, worst: Distance) -> Difference:
        if worst.relative > _GROSS and worst.ulps is not None and "compare" not in self._settings:
            near_zero = float(f"{min(_TOLERANCE * worst.usual, 0.1):.1g}")
            self._settings["compare"] = {"rel": _TOLERANCE, "abs": near_zero}
        allowed = None
        if kernel := recorded.kernel:
            path = self._folder / self._settings["kernel"]
            allowed = allowance(path, kernel, self._settings["options"], worst, self._devices)
        return replace(found, distance=worst.relative, allowance=allowed)

    def _probe(self) -> Probe:
        path = self._folder / "probe.yaml"
        path.write_text(as_yaml(self._settings), encoding="utf-8", errors="replace")
        try:
            return load_probe(path)
        except InputError as error:
            raise CannotReplay(f"it is not a valid probe ({error})") from None

    def _passing_run(self, record: Reference | None = None) -> Observation:
        run = self._run(self._sides.good, record=record)
        if not run.symptom.passed:
            raise CannotReplay(f"on the good side, the replay ends in {run.symptom}")
        return run

    def _failing_run(self, **outputs: Reference) -> Observation | None:
        for _ in range(_TRIES_FOR_A_FLAKY_FAULT):
            run = self._run(self._sides.bad, **outputs)
            if not run.symptom.passed:
                return run
        return None

    def _run(
        self, side: Side, against: Reference | None = None, record: Reference | None = None
    ) -> Observation:
        probe, attempt = self._probe(), side.attempt()
        limits = with_own_timeout(probe, attempt.limits, self._slowest_pass)
        attempt = replace(attempt, limits=limits, against=against, record=record)
        run = self._sides.runner(probe).run(attempt)
        if run.symptom.passed:
            self._slowest_pass = max(run.seconds, self._slowest_pass or 0.0)
        return run
