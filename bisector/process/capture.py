"""Keep the head and the tail of a process's output, however much there is."""

import os
import re
from collections.abc import Sequence
from typing import BinaryIO

from bisector.masking import masked

_BATCH_BYTES = 1 << 20
"""The tail grows by this much before it is cut, so that patterns are not tried on every read."""
_OVERLAP_BYTES = 4096
"""Patterns are tried this far beyond the dropped part, to find a match that straddles a cut."""
_CUT_WORD = re.compile(rb"\A\S{1,200}")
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

    def _rest(self) -> bytes:
        """Give what follows the head: a note of what was dropped, its matches, and the tail."""
        self._cut_tail()
        if not self._dropped:
            return bytes(self._tail)
        matches = "".join(f"{line}\n" for line in self._matches.values())
        note = f"\n[... {self._dropped} bytes left out ...]\n{matches}"
        return note.encode() + _CUT_WORD.sub(b"", self._tail, count=1)

    def content(self) -> bytes:
        """Give all that is kept. A word that a cut goes through is dropped, as it may be secret."""
        rest = self._rest()
        head = _CUT_WORD.sub(b"", self.head[::-1], count=1)[::-1] if self._dropped else self.head
        return bytes(head + rest)

    def latest(self) -> str:
        """Give the most recent output, without dropping anything."""
        return (self.head[-_BATCH_BYTES:] + self._tail[-_BATCH_BYTES:]).decode(errors="replace")

    def text(self) -> str:
        return self.content().decode(errors="replace")


def _line_around(match: re.Match[str]) -> str:
    text = match.string
    line_start = text.rfind("\n", 0, match.start()) + 1
    start = max(line_start, match.start() - _CONTEXT_CHARACTERS)
    after = text[match.end() : match.end() + _CONTEXT_CHARACTERS].partition("\n")[0]
    return text[start : match.end()] + after


class Capture:
    """Standard output and error, both apart and merged. The log gets them with secrets masked."""

    def __init__(self, log: BinaryIO, limit: int, patterns: Sequence[re.Pattern[str]]) -> None:
        self._log = log
        self._logged = 0
        self.merged = BoundedOutput(limit, patterns)
        self.out = BoundedOutput(limit)
        self.err = BoundedOutput(limit)

    def add(self, data: bytes, *, error: bool) -> None:
        """Log the head's whole lines as they arrive. A key's lines wait until its last has come."""
        head, before = self.merged.head, len(self.merged.head)
        self.merged.add(data)
        stream = self.err if error else self.out
        stream.add(data)
        end = head.rfind(b"\n", before) + 1
        begun, ended = (head.rfind(mark, self._logged, end) for mark in (b"--BEGIN ", b"--END "))
        if end and begun <= ended:
            self._write(head[self._logged : end])

    def close(self) -> None:
        self._write(self.merged.content()[self._logged :])

    def _write(self, data: bytes | bytearray) -> None:
        self._logged += len(data)
        self._log.write(os.fsencode(masked(os.fsdecode(bytes(data)))))
        self._log.flush()
