"""Replay many recorded launches in one process, and compare each with what the application got.

This is a Python probe. Its folder has the launches, and gets a line for each one that is done.
"""

import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from bisector.comparing.distance import distance
from bisector.comparing.element_types import float_type_of
from bisector.comparing.numbers import Array, compare
from bisector.comparing.replays import LAUNCHES, OUTCOMES, OutputDifference, Replayed, Request
from bisector.probe_plan import output_name
from bisector.probing.worker.arguments import Arguments
from bisector.probing.worker.kernel import build_programs, run_launch
from bisector.probing.worker.kit import Kit
from bisector.probing.worker.messages import ProbeEnded

_REPEATED_FOR_A_KERNEL = 3
"""So many of a kernel's launches that differ are run again, to see whether their outputs vary."""


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    replayer = _Replayer(kit)
    with Path(LAUNCHES).open() as requests, Path(OUTCOMES).open("a", buffering=1) as outcomes:
        for line in requests:
            request: Request = json.loads(line)
            if time.time() > request["deadline"]:
                break
            try:
                outcome = replayer.replay(request)
            except (ProbeEnded, cl.Error) as error:
                outcome = Replayed(request["index"], error=str(error))
            print(json.dumps(asdict(outcome)), file=outcomes)


class _Replayer:
    def __init__(self, kit: Kit) -> None:
        self._kit = kit
        self._programs: dict[str, Any] = {}
        self._repeated: list[str] = []

    def replay(self, request: Request) -> Replayed:
        kit, plan = self._kit, request["plan"]
        (launch,) = plan["cases"]
        if plan["kernel"] not in self._programs:
            try:
                self._programs[plan["kernel"]] = build_programs(kit, plan)[launch["options"]]
            except ProbeEnded as ended:
                self._programs[plan["kernel"]] = ended
        program = self._programs[plan["kernel"]]
        if isinstance(program, ProbeEnded):
            raise program
        arguments = Arguments(kit, launch["args"], 0)
        printed = sorted(run_launch(kit, program, launch, arguments)[1].splitlines())
        differences = self._differences(request, arguments)
        varying: set[str] = set()
        if differences and self._repeated.count(launch["entry"]) < _REPEATED_FOR_A_KERNEL:
            self._repeated.append(launch["entry"])
            run_launch(kit, program, launch, arguments)
            again = self._differences(request, arguments)
            varying = {each.name for each in set(differences) ^ set(again)}
        return Replayed(request["index"], differences, sorted(varying), printed)

    def _differences(self, request: Request, arguments: Arguments) -> list[OutputDifference]:
        found = []
        for argument in arguments.outputs:
            if "expected" not in argument.plan:
                continue
            recorded = argument.before.read_contents(argument.plan["expected"])
            for member, replayed in argument.fetch().members.items():
                theirs: Array = recorded[member]
                if argument.name in request["untyped"]:
                    theirs, replayed = _as_floats(theirs, replayed)
                if mismatch := compare(theirs, replayed, self._kit.tolerance):
                    name = output_name(request["plan"]["cases"][0], argument.name, member)
                    worst = distance(theirs, replayed).relative
                    found.append(OutputDifference(name, mismatch.category, mismatch.detail, worst))
        return found


def _as_floats(recorded: Array, replayed: Array) -> tuple[Array, Array]:
    """Read bytes as floats, if that is what they look like."""
    name = float_type_of(replayed.reshape(-1).view(np.uint8))
    if name is None:
        return recorded, replayed
    kind = {"float": "f4", "double": "f8"}[name]
    return recorded.reshape(-1).view(kind), replayed.reshape(-1).view(kind)
