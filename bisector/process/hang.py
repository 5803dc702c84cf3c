"""Say what kind of hang a process tree is in, thread by thread, and where it is stuck."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import psutil

from bisector.model import HangClass
from bisector.text import plain

_GDB_SECONDS = 30


@dataclass(frozen=True)
class Hang:
    """A tree that ran out of time."""

    hang_class: HangClass
    detail: str
    backtrace: str | None = None


class Sampler:
    """Looks at every thread several times: a process's own status is only its main thread's.

    A spinning thread is runnable even when a busy machine gives it no time, so states count for
    more than CPU time does.
    """

    def __init__(self) -> None:
        self._samples = self._runnable = 0
        self._blocked: Counter[int] = Counter()
        self._running: Counter[psutil.Process] = Counter()
        self._busy: Counter[str] = Counter()
        self._first: dict[int, tuple[float, float]] = {}
        self._last: dict[int, tuple[float, float]] = {}
        self._tree: list[psutil.Process] = []

    def sample(self, tree: list[psutil.Process], now: float) -> None:
        running = False
        for process in tree:
            with suppress(psutil.Error):
                for thread in process.threads():
                    self._last[thread.id] = now, thread.user_time + thread.system_time
                    self._first.setdefault(thread.id, self._last[thread.id])
                    state = psutil.Process(thread.id).status()
                    self._blocked[thread.id] += state == psutil.STATUS_DISK_SLEEP
                    if state == psutil.STATUS_RUNNING:
                        self._running[process] += 1
                        self._busy[str(thread.id)] += 1
                        running = True
        self._samples += 1
        self._runnable += running
        self._tree = tree

    @property
    def cores(self) -> float:
        """How many cores' worth of time the threads got while they were watched."""
        spans = [(self._first[thread], last) for thread, last in self._last.items()]
        window = max((end[0] - start[0] for start, end in spans), default=0.0)
        return sum(end[1] - start[1] for start, end in spans) / window if window else 0.0

    @property
    def starved(self) -> bool:
        """It wants to run, and gets so little time that a derived timeout's margin is used up."""
        return self._runnable > self._samples / 2 and self.cores < 0.2

    def classify(self, activity: Sequence[float], elapsed: float) -> tuple[HangClass, str]:
        """`activity` holds the latest times at which output or a phase arrived."""
        if len(activity) > 1:
            silence = elapsed - activity[-1]
            rhythm = max(later - earlier for earlier, later in pairwise(activity))
            if silence < min(elapsed / 2, max(2 * rhythm, 1.0)):
                return HangClass.PROGRESSING, "output was still arriving"
        if max(self._blocked.values(), default=0) > 0.75 * self._samples:
            return HangClass.UNINTERRUPTIBLE, "a thread is blocked in the kernel (state D)"
        if self._runnable > 0.6 * self._samples or self.cores > 0.3:
            return HangClass.SPINNING, f"threads keep running, on {self.cores:.0%} of a core"
        return HangClass.DEADLOCK, "every thread is asleep"

    def backtrace(self) -> str | None:
        """The stacks of the busiest process, or of the one with most threads; busiest first."""
        gdb = shutil.which("gdb")
        if not gdb or not self._tree:
            return None
        with suppress(psutil.Error, subprocess.TimeoutExpired, OSError):
            target = max(reversed(self._tree), key=lambda p: (self._running[p], p.num_threads()))
            settings = ["sysroot /", "debuginfod enabled off", "auto-load off"]
            command = [gdb, "-batch", "-nx", *(f"-iex=set {setting}" for setting in settings)]
            command += ["-p", str(target.pid), "-ex", "thread apply all bt 30"]
            text = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_GDB_SECONDS,
                check=False,
            ).stdout
            frames = [line[:300] for line in text.splitlines() if line.startswith(("#", "Thread "))]
            stacks = re.split(r"\n(?=Thread )", "\n".join(frames))
            stacks.sort(key=self._busyness, reverse=True)
            return plain("\n".join(stacks)[:60_000]) or None
        return None

    def _busyness(self, stack: str) -> int:
        thread = re.search(r"(?:LWP|process) (\d+)", stack)
        return self._busy[thread[1]] if thread else 0
