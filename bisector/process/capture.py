"""Keep the head and the tail of a process's output, however much there is."""

import re
from collections.abc import Sequence
from typing import BinaryIO

_BATCH_BYTES = 1 << 20
"""The tail grows by this much before it is cut, so that patterns are not tried on every read."""
_OVERLAP_BYTES = 4096
"""Patterns are tried this far beyond the dropped part, to find a match that straddles a cut."""
_CONTEXT_CHARACTERS = 200
"""This much of a matching line is kept on each side of the match, since a line can be endless."""


class BoundedOutput:
    """The head and the tail of one stream, in about `limit` bytes of memory.

    The first line that matches each pattern is kept even if it is in the part that is dropped.
    """

    def __init__(self, limit: int, patterns: Sequence[re.Pattern[str]] = ()) -> None:
        self._half = limit // 2
        self._patterns = patterns
        self.head = bytearray()
        self._tail = bytearray()
        self._dropped = 0
        self._matches: dict[re.Pattern[str], str] = {}

    def add(self, data: bytes) -> None:
        room = self._half - len(self.head)
        self.head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > self._half + _BATCH_BYTES:
            self._cut_tail()

    def _cut_tail(self) -> None:
        excess = len(self._tail) - self._half
        if excess <= 0:
            return
        if unmatched := [pattern for pattern in self._patterns if pattern not in self._matches]:
            before = b"" if self._dropped else self.head[-_OVERLAP_BYTES:]
            text = (before + self._tail[: excess + _OVERLAP_BYTES]).decode(errors="replace")
            for pattern in unmatched:
                if match := pattern.search(text):
                    self._matches[pattern] = _line_around(match)
        del self._tail[:excess]
        self._dropped += excess

    def rest(self) -> bytes:
        """Give what follows the head: a note of what was dropped, its matches, and the tail."""
        self._cut_tail()
        if not self._dropped:
            return bytes(self._tail)
        matches = "".join(f"{line}\n" for line in self._matches.values())
        return f"\n[... {self._dropped} bytes left out ...]\n{matches}".encode() + self._tail

    def latest(self) -> str:
        """Give the most recent output, without dropping anything."""
        return (self.head[-_BATCH_BYTES:] + self._tail[-_BATCH_BYTES:]).decode(errors="replace")

    def text(self) -> str:
        return (self.head + self.rest()).decode(errors="replace")


def _line_around(match: re.Match[str]) -> str:
    text = match.string
    line_start = text.rfind("\n", 0, match.start()) + 1
    start = max(line_start, match.start() - _CONTEXT_CHARACTERS)
    after = text[match.end() : match.end() + _CONTEXT_CHARACTERS].partition("\n")[0]
    return text[start : match.end()] + after


class Capture:
    """Standard output and error, both apart and merged. The merged head is logged as it arrives."""

    def __init__(self, log: BinaryIO, limit: int, patterns: Sequence[re.Pattern[str]]) -> None:
        self._log = log
        self.merged = BoundedOutput(limit, patterns)
        self.out = BoundedOutput(limit)
        self.err = BoundedOutput(limit)

    def add(self, data: bytes, *, error: bool) -> None:
        written = len(self.merged.head)
        self.merged.add(data)
        stream = self.err if error else self.out
        stream.add(data)
        self._log.write(self.merged.head[written:])
        self._log.flush()

    def close(self) -> None:
        self._log.write(self.merged.rest())
