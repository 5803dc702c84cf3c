"""Read the sections of a piglit program test, which say how its kernels are run."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bisector.errors import InputError
from bisector.kernels.source import real_suffix

_COMMENT = re.compile(r"/\*!(.*?)!\*/", re.DOTALL)
_SECTION = re.compile(r"\[\s*([a-z ]+?)\s*\]")


class Setting(NamedTuple):
    """One `key: value` line. `where` is its file and line."""

    key: str
    value: str
    where: str


@dataclass(frozen=True)
class PiglitHeader:
    """The `[config]` section, and each `[test]`."""

    config: list[Setting] = field(default_factory=list)
    tests: list[list[Setting]] = field(default_factory=list)

    def get(self, key: str) -> str:
        return next((each.value for each in reversed(self.config) if each.key == key), "")


def read_header(path: Path) -> PiglitHeader | None:
    """Read the file's `/*! ... !*/` comment, or all of a `.program_test`, if it has either."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    number = 0
    if real_suffix(path) != ".program_test":
        comment = _COMMENT.search(text)
        if not comment or "[config]" not in comment[1]:
            return None
        text, number = comment[1], text.count("\n", 0, comment.start())
    header = PiglitHeader()
    section = header.config
    line = ""
    for piece in text.split("\n"):
        number += 1
        line += piece.partition("#")[0].strip()
        if line.endswith("\\"):
            line = f"{line[:-1]} "
            continue
        if heading := _SECTION.fullmatch(line):
            if heading[1].startswith("program "):
                break
            if heading[1] == "test":
                section = []
                header.tests.append(section)
        elif line.strip():
            key, colon, value = line.partition(":")
            if not colon:
                raise InputError(f"{path}:{number}: a piglit header has `key: value` lines")
            section.append(Setting(key.strip(), value.strip(), f"{path}:{number}"))
        line = ""
    return header
