"""Run a command to its end, or to its limit of time or memory."""

import os
import re
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from select import select

import psutil

from bisector.errors import SetupError
from bisector.masking import masked, revealed, revealed_variables
from bisector.model import HangClass
from bisector.process.capture import Capture
from bisector.process.command import RunningCommand
from bisector.process.hang import Hang, Sampler
from bisector.process.strays import RUN, reap_strays
from bisector.text import duration

_TICK = 0.1
"""Limits are checked this often, which stops a run promptly and costs little."""

# Listing a process tree takes time, so a run that has lasted a while is checked less often.
_EARLY_SECONDS = 2
_SLOW_TICK = 2.5 * _TICK

_SAMPLING_SECONDS = 1.0
"""Threads are sampled only for this long before the deadline, since only a hang needs samples."""
_BURST_SECONDS = _TICK / 2
"""Pieces of output that are this close together count as one sign of progress."""
_RECENT_ACTIVITIES = 3
"""This many signs of progress are kept, so that only recent pauses count in classifying a hang."""
_WATCH_SECONDS = 1.0
"""`watch` is called only this often, since it is given much of the output each time."""
_MOST_EXTENSION = 4
"""Extensions stop at this many times the limit, so that a run that prints for ever still ends."""
_READ_BYTES = 1 << 16
"""A pipe holds this much by default, so one read empties it."""


@dataclass(frozen=True)
class Limits:
    """What one run may use."""

    seconds: float
    log_bytes: int
    memory_bytes: int | None = None
    extendable: bool = False
    """Whether a run that makes progress or is starved of CPU gets more time than `seconds`."""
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
    """The bytes in use, if it was stopped at the limit of memory."""
    unmasked: str = field(default="", repr=False)
    """The output with its secrets, for the probe's patterns alone: masking changes no verdict."""


class _Guard:
    """The checker of a running process tree's limits of time and memory."""

    def __init__(self, reaper: int, limits: Limits, progress: Path | None) -> None:
        self._reaper = reaper
        self._limits = limits
        self._progress = progress
        self._start = time.monotonic()
        self._deadline = limits.seconds
        self._next_look = _TICK
        self._progress_size = 0
        self._activity: deque[float] = deque(maxlen=_RECENT_ACTIVITIES)
        self._sampler = Sampler()
        self.hang: Hang | None = None
        self.memory_used: int | None = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def note_activity(self) -> None:
        """Record that the run has just shown progress."""
        now = self.elapsed
        if not self._activity or now - self._activity[-1] > _BURST_SECONDS:
            self._activity.append(now)

    def exceeded(self) -> bool:
        """Say whether the run must be stopped. If so, `hang` or `memory_used` says why."""
        now = self.elapsed
        if now < min(self._next_look, self._deadline):
            return False
        sampling = now > self._deadline - min(_SAMPLING_SECONDS, self._limits.seconds / 2)
        self._next_look = now + (_TICK if sampling or now < _EARLY_SECONDS else _SLOW_TICK)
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
        """Say whether the run ends at this deadline. Record its hang, or else extend its time."""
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
    argv, env = [revealed(word) for word in argv], revealed_variables(env)
    with log.open("ab") as file, ExitStack() as pipes:
        command = RunningCommand(argv, {**env, RUN: token}, cwd)
        streams = {command.out: False, command.err: True}
        for stream in streams:
            pipes.callback(os.close, stream)
        capture = Capture(file, limits.log_bytes, patterns)
        guard = _Guard(command.reaper_pid, limits, progress)
        next_watch = _WATCH_SECONDS
        try:
            while True:
                ready, _, _ = select([command.report, *streams], [], [], _TICK)
                if command.report in ready:
                    break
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
    output = capture.merged.text()
    return Finished(
        None if stopped else status,
        min(seconds, _MOST_EXTENSION * limits.seconds if limits.extendable else limits.seconds),
        masked(output),
        masked(capture.out.text()),
        masked(capture.err.text()),
        guard.hang,
        guard.memory_used,
        output,
    )


def _read(ready: list[int], streams: dict[int, bool], capture: Capture) -> bool:
    """Read from each ready stream, and drop those that have ended. Say whether output came."""
    arrived = False
    for stream in ready:
        if data := os.read(stream, _READ_BYTES):
            capture.add(data, error=streams[stream])
            arrived = True
        else:
            del streams[stream]
    return arrived
