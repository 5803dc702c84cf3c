"""Progress on standard error: a live line on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bisector.model import Event, Progress
from bisector.text import counted, duration, plain

_BAR = 24


class _State:
    """What the live line shows."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._doing = "starting"
        self._total = self._remaining = 0
        self._end: float | None = None

    def update(self, event: Event) -> str | None:
        """The line to print for this event, if any."""
        if event.remaining is not None:
            self._remaining = event.remaining
            self._total = max(self._total, event.remaining)
        if event.seconds_left is not None:
            self._end = time.monotonic() + event.seconds_left
        if event.kind == "doing":
            self._doing = plain(event.text)
            return None
        left = f" {self._remaining:>{len(str(self._total))}} left" if self._total else ""
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        return f"[{minutes:2}:{seconds:02}{left}] {plain(event.text)}"

    def __str__(self) -> str:
        parts = [self._doing, duration(time.monotonic() - self._started)]
        if self._total:
            halvings = max(self._total.bit_length() - 1, 1)
            done = _BAR - _BAR * (self._remaining.bit_length() - 1) // halvings
            bar = "#" * done + "-" * (_BAR - done)
            parts.insert(0, f"[{bar}] {self._remaining} of {counted(self._total, 'commit')}")
        if self._end and self._end > time.monotonic():
            parts.append(f"about {duration(self._end - time.monotonic())} to go")
        return " | ".join(parts)


@contextmanager
def watching(*, live: bool = True) -> Iterator[Progress]:
    state = _State()
    if not (live and sys.stderr.isatty()):

        def print_line(event: Event) -> None:
            if line := state.update(event):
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
        if line := state.update(event):
            console.print(Text(line), soft_wrap=True)

    with Live(console=console, get_renderable=render, transient=True, redirect_stdout=False):
        yield show
