"""Keep the head and the tail of a process's output, however much there is."""

import re
from collections.abc import Sequence
from typing import BinaryIO

_OVERLAP = 4096
_SCAN = 1 << 20


class Clip:
    """One stream in memory. Patterns are also looked for in the part that is dropped."""

    def __init__(self, limit: int, patterns: Sequence[re.Pattern[str]] = ()) -> None:
        self._half, self._patterns = limit // 2, patterns
        self.head, self._tail = bytearray(), bytearray()
        self._dropped = 0
        self._found: dict[re.Pattern[str], str] = {}

    def add(self, data: bytes) -> None:
        room = self._half - len(self.head)
        self.head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > self._half + _SCAN:
            self._drop()

    def _drop(self) -> None:
        excess = len(self._tail) - self._half
        if excess <= 0:
            return
        if missing := [pattern for pattern in self._patterns if pattern not in self._found]:
            before = b"" if self._dropped else self.head[-_OVERLAP:]
            text = (before + self._tail[: excess + _OVERLAP]).decode(errors="replace")
            for pattern in missing:
                if match := pattern.search(text):
                    start = text.rfind("\n", 0, match.start()) + 1
                    rest = text[match.end() :][:200].partition("\n")[0]
                    self._found[pattern] = (
                        text[max(start, match.start() - 200) : match.end()] + rest
                    )
        del self._tail[:excess]
        self._dropped += excess

    def rest(self) -> bytes:
        """What follows the head."""
        self._drop()
        if not self._dropped:
            return bytes(self._tail)
        kept = "".join(f"{line}\n" for line in self._found.values())
        return f"\n[... {self._dropped} bytes left out ...]\n{kept}".encode() + self._tail

    def text(self) -> str:
        return (self.head + self.rest()).decode(errors="replace")


class Capture:
    """Both streams, apart and merged. The merged head goes to the log as it arrives."""

    def __init__(self, log: BinaryIO, limit: int, patterns: Sequence[re.Pattern[str]]) -> None:
        self._log = log
        self.merged, self.out, self.err = Clip(limit, patterns), Clip(limit), Clip(limit)

    def add(self, data: bytes, *, error: bool) -> None:
        written = len(self.merged.head)
        self.merged.add(data)
        (self.err if error else self.out).add(data)
        self._log.write(self.merged.head[written:])
        self._log.flush()

    def close(self) -> None:
        self._log.write(self.merged.rest())
