"""Read the `#include` lines of a kernel, and the `-I` folders of its build options."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from bisector.kernels.source import COMMENT_OR_STRING, kernel_text

# Comments and strings are matched too, so that an `#include` inside one is passed over.
_INCLUDE_OR_SKIPPED = re.compile(
    rb'^[ \t]*(?P<include>#[ \t]*include\b)[ \t]*(?:(?P<opening>["<])(?P<name>[^">\n]+)[">])?|'
    + COMMENT_OR_STRING.encode(),
    re.MULTILINE | re.DOTALL,
)
# Each alternative has one group, which is the folder.
_INCLUDE_OPTION = re.compile(
    r"""(?<!\S)(?:
        (?:-I\s*"|"-I\s*) ([^"]+) "
      | (?:-I\s*'|'-I\s*) ([^']+) '
      | -I\s* ((?:\\[ ]|\S)+)
    )""",
    re.VERBOSE,
)
_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)

FindHeader = Callable[[str, bool, Path], tuple[Path, bytes] | None]
"""Takes an included name, whether it is quoted, and the including file. Gives a path and text."""


def include_folders(options: str) -> list[str]:
    return [_folder(option) for option in _INCLUDE_OPTION.finditer(options)]


def with_include_folders(options: str, new_folder: Callable[[str], str | None]) -> str:
    """Change each `-I` folder, or remove it for None. Its quotes stay, since drivers mind them."""

    def changed(option: re.Match[str]) -> str:
        folder = new_folder(_folder(option))
        start, end = option.span(option.lastindex or 0)
        before, after = options[option.start() : start], options[end : option.end()]
        return "" if folder is None else f"{before}{folder}{after}"

    return _INCLUDE_OPTION.sub(changed, options)


def _folder(option: re.Match[str]) -> str:
    return option[option.lastindex or 0].replace("\\ ", " ")


def has_includes_by_macro(text: bytes) -> bool:
    matches = _INCLUDE_OR_SKIPPED.finditer(text)
    return any(match["include"] and not match["name"] for match in matches)


def includes_of(kernel: Path, options: str, cwd: Path) -> list[Path]:
    """List the kernel and every file that it may include, as far as `#include` lines tell."""
    search = [kernel.parent, cwd, *(cwd / folder for folder in include_folders(options))]
    found = [kernel]
    for file in found:
        matches = _INCLUDE_OR_SKIPPED.finditer(kernel_text(file))
        for name in [os.fsdecode(match["name"]) for match in matches if match["name"]]:
            paths = dict.fromkeys((folder / name).resolve() for folder in (file.parent, *search))
            found += [path for path in paths if path.is_file() and path not in found]
    return found


def with_includes(path: Path) -> bytes:
    """Read the file, with each `#include "..."` of a file beside it written out.

    A driver is handed text and no path, so it cannot look beside the file, and an added `-I`
    would change the options under test. Includes that need an `-I` are left to the driver.
    """
    if path.suffix == ".spv":
        return path.read_bytes()
    return written_out(kernel_text(path), path, _beside)


def written_out(text: bytes, path: Path, find: FindHeader, parents: tuple[Path, ...] = ()) -> bytes:
    """Replace each `#include` in the text of the file `path` with the header, if it is found."""

    def replacement(match: re.Match[bytes]) -> bytes:
        name = match["name"]
        found = find(os.fsdecode(name), match["opening"] == b'"', path) if name else None
        if found is None:
            return match[0]
        header, content = found
        if header in parents or header == path.resolve():
            return b""
        inner = written_out(content, header, find, (*parents, path.resolve()))
        if _ONCE.search(inner):
            guard = b"ONCE_" + hashlib.sha1(os.fsencode(header)).hexdigest().encode()
            inner = b"#ifndef %b\n#define %b\n%b\n#endif" % (guard, guard, _ONCE.sub(b"", inner))
        line_number = text.count(b"\n", 0, match.start()) + 1
        return b"#line 1\n%b\n#line %d\n" % (inner, line_number)

    return _INCLUDE_OR_SKIPPED.sub(replacement, text)


def _beside(name: str, quoted: bool, includer: Path) -> tuple[Path, bytes] | None:
    header = (includer.parent / name).resolve()
    return (header, kernel_text(header)) if quoted and header.is_file() else None
