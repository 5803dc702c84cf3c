"""Read what the layer wrote during one run of an application."""

import os
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from bisector.capturing.layer_records import (
    Blob,
    BuildEnded,
    BuildStarted,
    Call,
    KernelOrigin,
    LaunchSaved,
    Program,
    SavedLaunch,
)
from bisector.model import Observation
from bisector.text import plain

RECORD = np.dtype(
    [
        *((name, "u8") for name in ("started", "kernel", "name", "inputs", "outputs")),
        ("nanoseconds", "u8"),
        ("occurrence", "u4"),
        ("state", "i4"),
    ]
)
"""The struct `Record` in layer/launch.h."""

_CALL: TypeAdapter[Call] = TypeAdapter(Call)
_PROGRAM: TypeAdapter[Program] = TypeAdapter(Program)
SomeCall = TypeVar("SomeCall", bound=Call)


class State(IntEnum):
    """How far a launch was recorded. A number below zero is the driver's error code."""

    RUNNING = 0
    DONE = 1
    HELD_BACK = 2
    USES_SVM = 3
    USES_PIPE = 4
    TOO_LARGE = 5
    UNREADABLE = 6
    USES_FOREIGN = 7


class CannotReplay(Exception):
    """A launch cannot be made into a probe. The message says why."""


@dataclass(frozen=True)
class Blobs:
    """The files that all runs of one capture share. Each is named after its hash."""

    directory: Path

    def path(self, name: str | int) -> Path:
        """Raises CannotReplay if the layer could not write it."""
        path = self.directory / (name if isinstance(name, str) else f"{name:016x}")
        if not path.is_file():
            raise CannotReplay("its program or its data could not be recorded")
        return path

    def text(self, name: str | int) -> str:
        return os.fsdecode(self.read(name))

    def read(self, name: str | int) -> bytes:
        return self.path(name).read_bytes()

    def program(self, name: Blob) -> Program:
        return _PROGRAM.validate_json(self.read(name))


@dataclass(frozen=True)
class Trace:
    """The launches of all the run's processes, in the order in which they started."""

    run: Observation
    blobs: Blobs
    layer_loaded: bool
    launches: NDArray[Any]
    calls: list[Call]
    saved: dict[int, str]
    """The blob that describes each launch whose contents were kept, by the launch's index."""
    unfinished_builds: list[str]
    folder: Path

    def kernel(self, index: int) -> str:
        return self.name(int(self.launches["name"][index]))

    def name(self, name_hash: Blob | int) -> str:
        return plain(self.blobs.text(name_hash))

    @property
    def keys(self) -> NDArray[np.uint64]:
        """Identify each launch across runs, by its kernel's name and how often that came before."""
        keys: NDArray[np.uint64] = self.launches["name"] + self.launches["occurrence"]
        return keys

    @property
    def digests(self) -> NDArray[np.uint64]:
        done = self.launches["state"] == State.DONE
        return np.union1d(self.launches["inputs"][done], self.launches["outputs"][done])

    def logged(self, kind: type[SomeCall]) -> list[SomeCall]:
        return [call for call in self.calls if isinstance(call, kind)]

    def first_of_its_program(self, index: int) -> bool:
        earlier = np.unique(self.launches["kernel"][:index], return_index=True)[1].tolist()
        return all(self.program(other) != self.program(index) for other in earlier)

    def seconds_by_name(self) -> dict[int, float]:
        names, groups = np.unique(self.launches["name"], return_inverse=True)
        seconds = np.bincount(groups, self.launches["nanoseconds"] / 1e9, len(names))
        return dict(zip(names.tolist(), seconds.tolist(), strict=True))

    def saved_launch(self, index: int) -> SavedLaunch:
        return SavedLaunch.model_validate_json(self.blobs.read(self.saved[index]))

    def program(self, index: int) -> Blob:
        origin = self.blobs.read(int(self.launches["kernel"][index]))
        return KernelOrigin.model_validate_json(origin).program


def read_trace(run: Observation, folder: Path) -> Trace:
    processes = _processes_of_the_last_start(folder)
    parts = [np.fromfile(process / "launches", RECORD) for process in processes]
    launches = np.concatenate([np.empty(0, RECORD), *parts])
    # A record that was never written is all zeros.
    order = np.argsort(launches["started"], kind="stable")[(launches["started"] == 0).sum() :]
    index_of = np.empty(len(launches), np.int64)
    index_of[order] = np.arange(len(order))

    calls: list[Call] = []
    saved: dict[int, str] = {}
    unfinished: list[str] = []
    first = 0
    for process, part in zip(processes, parts, strict=True):
        own = _read_calls(process / "calls")
        for call in own:
            if isinstance(call, LaunchSaved):
                saved[int(index_of[first + call.saved])] = call.launch
            elif isinstance(call, BuildStarted):
                unfinished.append(call.building)
            elif isinstance(call, BuildEnded) and call.built in unfinished:
                unfinished.remove(call.built)
        calls += own
        first += len(part)
    blobs = Blobs(folder.parent / "blobs")
    return Trace(run, blobs, bool(processes), launches[order], calls, saved, unfinished, folder)


def _processes_of_the_last_start(folder: Path) -> list[Path]:
    """A command is started again if it loaded other drivers. Each start has its own token."""
    processes = sorted(folder.glob("process-*"), key=lambda process: process.stat().st_mtime_ns)
    tokens = [process.name.split("-")[1] for process in processes]
    last = next(filter(None, reversed(tokens)), "")
    return [each for each, token in zip(processes, tokens, strict=True) if token in (last, "")]


def _read_calls(path: Path) -> list[Call]:
    calls = []
    for line in path.read_bytes().splitlines():
        with suppress(ValueError):  # A crash can leave half a line.
            calls.append(_CALL.validate_json(line))
    return calls
