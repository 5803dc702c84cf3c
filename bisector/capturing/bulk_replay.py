"""Replay every kept launch of the bad side on the good one, with the very same inputs."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.capturing.layer_records import Memory
from bisector.capturing.recorded_launches import RecordedKernels
from bisector.capturing.recorder import Side, Sides
from bisector.capturing.trace import CannotReplay, State, Trace
from bisector.comparing.replays import LAUNCHES, OUTCOMES, OutputDifference, Replayed, Request
from bisector.errors import InputError
from bisector.model import Event, Progress
from bisector.probe_plan import LaunchPlan, ProbePlan
from bisector.recipe import Probe
from bisector.recipe.argument_plan import plan_arguments
from bisector.recipe.document import Document
from bisector.recipe.probe import probe_from
from bisector.recipe.probe_schema import ProbeSpec
from bisector.recipe.probe_source import ProbeSource
from bisector.recipe.probe_writer import as_text
from bisector.records import from_json
from bisector.workspace.options import Clock

_REPLAYER = Path(__file__).parents[1] / "probing" / "worker" / "replayer.py"
_MOST_RESTARTS = 5
_OUT_OF_TIME = "the budget ran out"


@dataclass(frozen=True)
class BulkReplay:
    """Its outcomes stay in the trace's folder, so that a capture that was cut off goes on."""

    sides: Sides
    application: Probe
    kernels: RecordedKernels
    progress: Progress
    clock: Clock

    def run(self, trace: Trace) -> list[Replayed]:
        """Give an outcome for each launch that the trace has kept and that got to its end."""
        requests: dict[int, Request] = {}
        outcomes = []
        for index in sorted(trace.saved):
            try:
                if trace.launches["state"][index] == State.DONE:
                    requests[index] = self._request(trace, index)
            except CannotReplay as error:
                outcomes.append(Replayed(index, error=str(error)))
        on_good = self._replay(self.sides.good, requests, trace.folder / "replays/good")
        printing = {n: each for n, each in requests.items() if self.kernels.of(trace, n).prints}
        on_bad = self._replay(self.sides.bad, printing, trace.folder / "replays/bad")
        return outcomes + [_with_printing(on_good[n], on_bad.get(n)) for n in requests]

    def _request(self, trace: Trace, index: int) -> Request:
        kernel = self.kernels.of(trace, index)
        if kernel.variables and not trace.first_of_its_program(index):
            raise CannotReplay(
                f"its variable {kernel.variables[0]} is not carried between launches"
            )
        settings = kernel.launch_settings(trace, index)
        try:
            spec = ProbeSpec.model_validate(as_text(settings))
            source = ProbeSource(spec, Document(kernel.name), kernel.folder)
            source.structs.update(kernel.program.structs)
            args = plan_arguments(source, spec.args or {}, {})
        except (InputError, ValueError) as error:
            raise CannotReplay(f"it is not a valid probe ({error})") from None
        for argument, value in zip(args, trace.saved_launch(index).values, strict=True):
            if isinstance(value, Memory) and value.result:
                argument["expected"] = {"file": str(trace.blobs.path(value.result))}
        launch: LaunchPlan = {
            "entry": kernel.name,
            "label": "",
            "options": spec.options,
            "optional": False,
            "global": settings["global"],
            "local": settings.get("local"),
            "args": args,
        }
        if spec.offset:
            launch["offset"] = spec.offset
        plan: ProbePlan = {"kernel": str(kernel.folder / settings["kernel"]), "implied": []}
        plan |= {"option sets": [spec.options], "cases": [launch]}
        if spec.link:
            files = [[str(kernel.folder / name), how] for name, how in spec.link.files.items()]
            plan["link"] = {"files": files, "options": spec.link.options}
        untyped = kernel.untyped(settings["args"])
        return {"index": index, "plan": plan, "untyped": untyped, "deadline": 0}

    def _replay(
        self, side: Side, requests: dict[int, Request], folder: Path
    ) -> dict[int, Replayed]:
        """A launch that takes the process down gets that as its error, and the rest go on."""
        folder.mkdir(parents=True, exist_ok=True)
        done, why = _outcomes_in(folder), _OUT_OF_TIME
        for _ in range(_MOST_RESTARTS):
            left = [each for index, each in requests.items() if index not in done]
            if not left or self.clock.out_of_time:
                break
            self.progress(Event("note", f"replaying {len(left)} of the launches on {side.name}"))
            deadline = time.time() + min(self.clock.left, 1e9)
            lines = (json.dumps(each | {"deadline": deadline}) + "\n" for each in left)
            (folder / LAUNCHES).write_text("".join(lines))
            with self._counting(side, folder, len(requests)):
                symptom = self.sides.runner(self._probe(folder)).run(side.attempt()).symptom
            done |= _outcomes_in(folder)
            unfinished = [each["index"] for each in left if each["index"] not in done]
            if unfinished and not symptom.passed:
                why = f"on {side.name}, the replay ends in {symptom}"
                done[unfinished[0]] = Replayed(unfinished[0], error=why)
        return {index: done.get(index, Replayed(index, error=why)) for index in requests}

    @contextmanager
    def _counting(self, side: Side, folder: Path, total: int) -> Iterator[None]:
        """Tell each second how many replays are done."""
        ended = threading.Event()

        def count() -> None:
            while not ended.wait(1):
                with suppress(FileNotFoundError):
                    done = min((folder / OUTCOMES).read_bytes().count(b"\n"), total)
                    text = f"replayed {done} of {total} launches on {side.name}"
                    self.progress(Event("doing", text, task="replays", share=done / total))

        counter = threading.Thread(target=count)
        counter.start()
        try:
            yield
        finally:
            ended.set()
            counter.join()

    def _probe(self, folder: Path) -> Probe:
        compare = self.application.spec.compare.model_dump(by_alias=True, exclude_defaults=True)
        settings = as_text({"python": _REPLAYER, "compare": compare})
        probe = probe_from("replays", Document("the replays", settings), folder, {})
        return replace(probe, plan=probe.plan | {"captured": True})


def _outcomes_in(folder: Path) -> dict[int, Replayed]:
    outcomes = {}
    with suppress(FileNotFoundError):
        for line in (folder / OUTCOMES).read_bytes().splitlines():
            with suppress(ValueError):  # A crash can leave half a line.
                outcome = from_json(Replayed, json.loads(line))
                outcomes[outcome.index] = outcome
    return outcomes


def _with_printing(good: Replayed, bad: Replayed | None) -> Replayed:
    if bad is None or good.error or (bad.printed == good.printed and not bad.error):
        return good
    if bad.error:
        return replace(good, error=bad.error)
    printing = OutputDifference("printf", "wrong text", "it prints other lines", 1.0)
    return replace(good, differences=[*good.differences, printing])
