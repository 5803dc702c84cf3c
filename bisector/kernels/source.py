"""A kernel's source as the driver gets it."""

import codecs
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

SPIRV_MAGIC = b"\x03\x02\x23\x07"
# Comments and strings are matched too, so that an `#include` inside one is passed over.
_INCLUDE_OR_SKIPPED = re.compile(
    rb'^[ \t]*#[ \t]*include[ \t]*(?:"(?P<quoted>[^"\n]+)"|<(?P<bracketed>[^>\n]+)>)'
    rb'|//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"',
    re.MULTILINE | re.DOTALL,
)
_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_PIGLIT_SOURCE = re.compile(rb"^\[program source\].*", re.MULTILINE)

FindHeader = Callable[[str, bool, Path], tuple[Path, bytes] | None]
"""Takes an included name, whether it is quoted, and the including file. Gives a path and text."""


def real_suffix(path: Path) -> str:
    """Give the suffix in lower case, without the `.txt` that people add to please a tracker."""
    return Path(path.name.lower().removesuffix(".txt")).suffix


def kernel_text(path: Path) -> bytes:
    """Read a kernel's file. In a piglit `.program_test`, the source comes after a heading."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if real_suffix(path) != ".program_test":
        return text
    text = b"\n".join(text.splitlines())
    if heading := _PIGLIT_SOURCE.search(text):
        return b"\n" * text.count(b"\n", 0, heading.end()) + text[heading.end() :]
    return text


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
        name = match["quoted"] or match["bracketed"]
        found = find(os.fsdecode(name), bool(match["quoted"]), path) if name else None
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
