"""Run a command to its end, or to its limit of time or memory."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from select import select

import psutil

from bisector.errors import SetupError
from bisector.model import HangClass
from bisector.process.capture import Capture
from bisector.process.command import RunningCommand
from bisector.process.hang import Hang, Sampler
from bisector.process.strays import RUN, reap_strays
from bisector.text import duration

_TICK = 0.1
_WATCH_SECONDS = 1.0
_MOST_EXTENSION = 4


@dataclass(frozen=True)
class Limits:
    """What one run may use."""

    seconds: float
    log_bytes: int
    memory_bytes: int | None = None
    extendable: bool = False
    """The harness chose the time, so a run that is making progress or is starved gets more."""
    backtrace: bool = False


@dataclass(frozen=True)
class Finished:
    """How a run ended. Nothing that it started is still running."""

    status: int | None
    """The exit code, or minus the signal. None if it was stopped at a limit."""
    seconds: float
    output: str
    stdout: str
    stderr: str
    hang: Hang | None = None
    memory_used: int | None = None
    """Set if it was stopped for using too much."""


class _Guard:
    """Holds a running tree to its limits."""

    def __init__(self, reaper: int, limits: Limits, progress: Path | None) -> None:
        self._reaper, self._limits, self._progress = reaper, limits, progress
        self._start, self._deadline = time.monotonic(), limits.seconds
        self._next_look, self._progress_size = _TICK, 0
        self._activity: deque[float] = deque(maxlen=3)
        self._sampler = Sampler()
        self.hang: Hang | None = None
        self.memory_used: int | None = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def note_activity(self) -> None:
        now = self.elapsed
        if not self._activity or now - self._activity[-1] > _TICK / 2:
            self._activity.append(now)

    def exceeded(self) -> bool:
        now = self.elapsed
        if now < min(self._next_look, self._deadline):
            return False
        sampling = now > self._deadline - min(1.0, self._limits.seconds / 2)
        self._next_look = now + (_TICK if sampling or now < 2 else 2.5 * _TICK)
        if self._progress and (size := self._progress.stat().st_size) != self._progress_size:
            self._progress_size = size
            self.note_activity()
        if not (sampling or self._limits.memory_bytes):
            return False
        tree = psutil.Process(self._reaper).children(recursive=True)
        if sampling:
            self._sampler.sample(tree, now)
        return self._over_memory(tree) or (now >= self._deadline and self._out_of_time(now))

    def _over_memory(self, tree: list[psutil.Process]) -> bool:
        cap = self._limits.memory_bytes
        # Resident sizes are quick to read, but count shared pages once for every process.
        if cap and _memory(tree, exact=False) > cap and (used := _memory(tree, exact=True)) > cap:
            self.memory_used = used
        return self.memory_used is not None

    def _out_of_time(self, now: float) -> bool:
        limits, sampler = self._limits, self._sampler
        hang_class, why = sampler.classify(list(self._activity), now)
        deserves_more = hang_class is HangClass.PROGRESSING or sampler.starved
        if limits.extendable and deserves_more and now < _MOST_EXTENSION * limits.seconds:
            self._deadline, self._sampler = now + limits.seconds, Sampler()
            return False
        # gdb itself hangs on a process in state D.
        traceable = limits.backtrace and hang_class is not HangClass.UNINTERRUPTIBLE
        detail = f"not finished after {duration(self._deadline)}; {why}"
        self.hang = Hang(hang_class, detail, sampler.backtrace() if traceable else None)
        return True


def _memory(tree: list[psutil.Process], *, exact: bool) -> int:
    total = 0
    for process in tree:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss if exact else process.memory_info().rss
    return total


def run_process(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: Path,
    limits: Limits,
    patterns: Sequence[re.Pattern[str]] = (),
    progress: Path | None = None,
    watch: Callable[[str], None] | None = None,
) -> Finished:
    """Run `argv` and append its output to `log`.

    Lines that match `patterns` are kept even where the middle of the output is dropped. Growth
    of the file `progress` counts as activity, as output does. `watch` is called with the output so
    far, about once a second.
    """
    token = os.urandom(8).hex()
    with log.open("ab") as file, ExitStack() as pipes:
        command = RunningCommand(argv, {**env, RUN: token}, cwd)
        streams = {command.out: False, command.err: True}
        for stream in streams:
            pipes.callback(os.close, stream)
        capture = Capture(file, limits.log_bytes, patterns)
        guard = _Guard(command.reaper_pid, limits, progress)
        next_watch = _WATCH_SECONDS
        try:
            while command.report not in (
                ready := select([command.report, *streams], [], [], _TICK)[0]
            ):
                if _read(ready, streams, capture):
                    guard.note_activity()
                if guard.exceeded():
                    break
                if watch and guard.elapsed > next_watch:
                    watch(capture.merged.latest())
                    next_watch = guard.elapsed + _WATCH_SECONDS
            seconds = guard.elapsed
        finally:
            status = command.end()
        stopped = guard.hang is not None or guard.memory_used is not None
        if status is None and not stopped:
            reap_strays(token, RUN)
            raise SetupError(f"something killed the process that watched {argv[0]}; run it again")
        while _read(select(list(streams), [], [], 0)[0], streams, capture):
            pass
        capture.close()
    return Finished(
        None if stopped else status,
        min(seconds, _MOST_EXTENSION * limits.seconds if limits.extendable else limits.seconds),
        capture.merged.text(),
        capture.out.text(),
        capture.err.text(),
        guard.hang,
        guard.memory_used,
    )


def _read(ready: list[int], streams: dict[int, bool], capture: Capture) -> bool:
    arrived = False
    for stream in ready:
        if data := os.read(stream, 1 << 16):
            capture.add(data, error=streams[stream])
            arrived = True
        else:
            del streams[stream]
    return arrived
