"""Progress on standard error: a live line on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bisector.model import Event, Progress
from bisector.text import counted, duration, plain

_BAR = 24
"""The width of a bar, in characters."""
_TASK_LINE_SECONDS = 60
"""Off a terminal, a long task prints a line this often, so that a log shows that it is alive."""


class _State:
    """What the live line shows."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._doing = "starting"
        self._total = self._remaining = self._builds_left = 0
        self._unit = "commit"
        self._end: float | None = None
        self._task: str | None = None
        self._task_told = 0.0
        self._share: float | None = None

    def update(self, event: Event, *, live: bool) -> str | None:
        """Take in an event, and return the line to print for it, if any."""
        self._unit = event.unit or self._unit
        if event.remaining is not None:
            self._remaining = event.remaining
            self._total = max(self._total, event.remaining)
        if event.seconds_left is not None:
            self._end = time.monotonic() + event.seconds_left
        self._builds_left = event.builds_left or self._builds_left
        text = plain(event.text)
        if event.kind == "doing":
            self._doing = text
            self._share = event.share
            if live or not self._task_is_due(event.task):
                return None
            if to_go := self._to_go():
                text += f" ({to_go})"
        left = f" {self._remaining:>{len(str(self._total))}} left" if self._total else ""
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"[{minutes:2}:{seconds:02}{left}] {text}"

    def _task_is_due(self, task: str | None) -> bool:
        now = time.monotonic()
        due = task != self._task or now - self._task_told >= _TASK_LINE_SECONDS
        self._task = task
        if due:
            self._task_told = now
        return due and task is not None

    def __str__(self) -> str:
        parts = [self._doing, duration(time.monotonic() - self._started)]
        if self._share is not None:
            parts[0] = f"{_bar(round(_BAR * self._share))} {self._doing}"
        if self._total:
            halvings = max(self._total.bit_length() - 1, 1)
            done = _BAR - _BAR * (self._remaining.bit_length() - 1) // halvings
            parts.insert(0, f"{_bar(done)} {self._remaining} of {counted(self._total, self._unit)}")
        return " | ".join(filter(None, [*parts, self._to_go()]))

    def _to_go(self) -> str | None:
        left = [counted(self._builds_left, "build")] if self._builds_left else []
        if self._end and self._end > time.monotonic():
            left.append(duration(self._end - time.monotonic()))
        return f"about {' and '.join(left)} to go" if left else None


def _bar(filled: int) -> str:
    return f"[{'#' * filled:-<{_BAR}}]"


@contextmanager
def watching(*, live: bool = True) -> Iterator[Progress]:
    state = _State()
    if not (live and sys.stderr.isatty()):

        def print_line(event: Event) -> None:
            if line := state.update(event, live=False):
                try:
                    print(line, file=sys.stderr, flush=True)
                except BrokenPipeError:  # nobody is watching, and the work goes on
                    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())

        yield print_line
        return

    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)

    def render() -> Text:
        return Text(str(state), style="bold", no_wrap=True, overflow="ellipsis")

    def show(event: Event) -> None:
        if line := state.update(event, live=True):
            console.print(Text(line), soft_wrap=True)

    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False):
        yield show
