"""Find the file, the line and the name that a failed build's first error is about."""

import re
from dataclasses import dataclass

from bisector.history import Repository

_PLACE = re.compile(r"([\w./+@-]+\w):(\d+)\b")
_QUOTED_NAME = re.compile(r"['`\u2018\"](?:struct |enum |class )?([A-Za-z_]\w+)")


@dataclass(frozen=True)
class BuildError:
    """Each part is empty if the error does not give it."""

    text: str
    file: str = ""
    number: int = 0
    line: str = ""
    """The text of the line that the error points at."""
    name: str = ""


def quoted_name(error: str) -> str:
    return match[1] if (match := _QUOTED_NAME.search(error)) else ""


def locate_error(history: Repository, commit: str, text: str) -> BuildError:
    """`text` is the line of the build's output that has the error."""
    name = quoted_name(text)
    for path, number in _PLACE.findall(text):
        if file := file_in_tree(history, commit, path):
            lines = (history.text(commit, file) or "").split("\n")
            line = lines[int(number) - 1].strip() if 0 < int(number) <= len(lines) else ""
            return BuildError(text, file, int(number), line, name)
    return BuildError(text, name=name)


def file_in_tree(history: Repository, commit: str, path: str) -> str:
    """Find the commit's file that a path from a compiler means. That may start anywhere."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    for start in range(len(parts)):
        if history.has(commit, "/".join(parts[start:])):
            return "/".join(parts[start:])
    files = history.git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")
    alike = [file for file in files if file.endswith("/" + "/".join(parts))]
    return alike[0] if len(alike) == 1 else ""
