"""Say what kind of hang a process tree is in, thread by thread, and where it is stuck."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import psutil

from bisector.model import HangClass
from bisector.text import plain

_GDB_SECONDS = 30
"""Loading the symbols of a driver with LLVM in it takes gdb many seconds, but it can also hang."""

_STARVED_CORES = 0.2
"""With less of a core than this, a run is slowed by more than a derived timeout allows for."""

# A tree is still progressing if it has been silent for less than this many of its recent pauses,
# or for less than the shortest silence that means anything on a busy machine.
_SILENT_PAUSES = 2
_SHORTEST_SILENCE_SECONDS = 1.0

# Ordinary I/O blocks a thread for a moment, and a sleeping thread may wake to poll. So a state
# counts only if this share of the samples shows it.
_BLOCKED_SHARE = 0.75
_RUNNABLE_SHARE = 0.6
_SPINNING_CORES = 0.3
"""This much CPU time means spinning, even if the samples happened to miss it."""

# These keep a backtrace readable when a driver has deep stacks, long C++ names and many threads.
_MOST_FRAMES = 30
_FRAME_CHARACTERS = 300
_BACKTRACE_CHARACTERS = 60_000


@dataclass(frozen=True)
class Hang:
    """A tree that ran out of time."""

    hang_class: HangClass
    detail: str
    backtrace: str | None = None


class _Reading(NamedTuple):
    """The CPU time that a thread had used at one moment."""

    at: float
    cpu_seconds: float


class Sampler:
    """Repeated samples of every thread in a tree. A process's own status is only its main thread's.

    A spinning thread is runnable even when a busy machine gives it no time, so states count for
    more than CPU time does.
    """

    def __init__(self) -> None:
        self._samples = 0
        self._runnable_samples = 0
        self._blocked_by_thread: Counter[int] = Counter()
        self._running_by_thread: Counter[int] = Counter()
        self._running_by_process: Counter[psutil.Process] = Counter()
        self._first: dict[int, _Reading] = {}
        self._last: dict[int, _Reading] = {}
        self._tree: list[psutil.Process] = []

    def sample(self, tree: list[psutil.Process], now: float) -> None:
        """Note each thread's state and CPU time."""
        any_running = False
        for process in tree:
            with suppress(psutil.Error):
                for thread in process.threads():
                    reading = _Reading(now, thread.user_time + thread.system_time)
                    self._first.setdefault(thread.id, reading)
                    self._last[thread.id] = reading
                    state = psutil.Process(thread.id).status()
                    if state == psutil.STATUS_DISK_SLEEP:
                        self._blocked_by_thread[thread.id] += 1
                    elif state == psutil.STATUS_RUNNING:
                        self._running_by_thread[thread.id] += 1
                        self._running_by_process[process] += 1
                        any_running = True
        self._samples += 1
        if any_running:
            self._runnable_samples += 1
        self._tree = tree

    @property
    def cores(self) -> float:
        """Give the number of cores' worth of time that the threads got while they were watched."""
        spans = [(self._first[thread], last) for thread, last in self._last.items()]
        watched = max((last.at - first.at for first, last in spans), default=0.0)
        used = sum(last.cpu_seconds - first.cpu_seconds for first, last in spans)
        return used / watched if watched else 0.0

    @property
    def starved(self) -> bool:
        """Say whether the tree is mostly ready to run, but gets little time on a busy machine."""
        return self._runnable_samples > self._samples / 2 and self.cores < _STARVED_CORES

    def classify(self, activity: Sequence[float], elapsed: float) -> tuple[HangClass, str]:
        """Name the kind of hang, and say why.

        `activity` holds the latest times at which output or a phase arrived.
        """
        if len(activity) > 1:
            silence = elapsed - activity[-1]
            longest_pause = max(later - earlier for earlier, later in pairwise(activity))
            usual_silence = max(_SILENT_PAUSES * longest_pause, _SHORTEST_SILENCE_SECONDS)
            if silence < min(elapsed / 2, usual_silence):
                return HangClass.PROGRESSING, "output was still arriving"
        if max(self._blocked_by_thread.values(), default=0) > _BLOCKED_SHARE * self._samples:
            return HangClass.UNINTERRUPTIBLE, "a thread is blocked in the kernel (state D)"
        if self._runnable_samples > _RUNNABLE_SHARE * self._samples or self.cores > _SPINNING_CORES:
            return HangClass.SPINNING, f"threads keep running, on {self.cores:.0%} of a core"
        return HangClass.DEADLOCK, "every thread is asleep"

    def backtrace(self) -> str | None:
        """Get the stacks of the busiest process from gdb, with the busiest thread first."""
        gdb = shutil.which("gdb")
        if not gdb or not self._tree:
            return None
        try:
            output = _all_stacks(gdb, self._busiest_process().pid)
        except (psutil.Error, subprocess.TimeoutExpired, OSError):
            return None
        frames = [line for line in output.splitlines() if line.startswith(("#", "Thread "))]
        shortened = "\n".join(frame[:_FRAME_CHARACTERS] for frame in frames)
        stacks = re.split(r"\n(?=Thread )", shortened)
        stacks.sort(key=self._times_running, reverse=True)
        return plain("\n".join(stacks)[:_BACKTRACE_CHARACTERS]) or None

    def _busiest_process(self) -> psutil.Process:
        """Pick the process that ran most. Ties go to more threads, then to the last in the tree."""
        return max(
            reversed(self._tree),
            key=lambda process: (self._running_by_process[process], process.num_threads()),
        )

    def _times_running(self, stack: str) -> int:
        thread = re.search(r"(?:LWP|process) (\d+)", stack)
        return self._running_by_thread[int(thread[1])] if thread else 0


def _all_stacks(gdb: str, pid: int) -> str:
    settings = ["sysroot /", "debuginfod enabled off", "auto-load off"]
    command = [gdb, "-batch", "-nx", *(f"-iex=set {setting}" for setting in settings)]
    command += ["-p", str(pid), "-ex", f"thread apply all bt {_MOST_FRAMES}"]
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=_GDB_SECONDS,
    ).stdout
