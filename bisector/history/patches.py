"""Read a commit's change as hunks with context, which can be applied to another commit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bisector.history.clone import Clone
from bisector.history.variants import diff

_OLD_START = re.compile(rb"@@ -(\d+)")


@dataclass(frozen=True)
class PatchHunk:
    """One hunk, or all of a binary file's change."""

    header: bytes
    """The lines that name its file."""
    body: bytes

    @property
    def file(self) -> str:
        return self.header.partition(b"\n")[0].rpartition(b" b/")[2].decode(errors="replace")

    def is_in(self, file: str) -> bool:
        return self.header.partition(b"\n")[0].endswith(f" b/{file}".encode())

    @property
    def first_line(self) -> int:
        """Its place in the file before the change."""
        match = _OLD_START.match(self.body)
        return int(match[1]) if match else 0

    def lines(self, signs: str) -> list[str]:
        """List its lines that start with one of these signs, without the sign and the indent."""
        lines = self.body.decode(errors="replace").splitlines()[1:]
        return [line[1:].strip() for line in lines if line and line[0] in signs]


def hunks_between(clone: Clone, old: str, new: str) -> list[PatchHunk]:
    return hunks_in(diff(clone, old, new))


def hunks_in(patch: bytes) -> list[PatchHunk]:
    hunks = []
    for section in re.split(rb"(?m)^(?=diff --git )", patch)[1:]:
        header, *bodies = re.split(rb"(?m)^(?=@@ )", section)
        hunks += [PatchHunk(header, body) for body in bodies or [b""]]
    return hunks


def as_patch(hunks: Iterable[PatchHunk]) -> bytes:
    patch, header = b"", b""
    for hunk in hunks:
        if hunk.header != header:
            header = hunk.header
            patch += header
        patch += hunk.body
    return patch
