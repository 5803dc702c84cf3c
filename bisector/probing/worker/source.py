"""A kernel's source as the driver gets it."""

import codecs
import hashlib
import os
import re
from pathlib import Path

# Comments and strings are matched too, so that an `#include` inside one is passed over.
_INCLUDE_OR_SKIPPED = re.compile(
    rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"|//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"',
    re.MULTILINE | re.DOTALL,
)
_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)


def with_includes(path: Path, parents: tuple[Path, ...] = ()) -> bytes:
    """Read the file, with each `#include "..."` of a file beside it written out.

    A driver is handed text and no path, so it cannot look beside the file, and an added `-I`
    would change the options under test. Includes that need an `-I` are left to the driver.
    """
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)

    def written_out(match: re.Match[bytes]) -> bytes:
        header = (path.parent / os.fsdecode(match[1])).resolve() if match[1] else None
        if header is None or not header.is_file():
            return match[0]
        if header in parents or header == path.resolve():
            return b""
        inner = with_includes(header, (*parents, path.resolve()))
        if _ONCE.search(inner):
            guard = b"ONCE_" + hashlib.sha1(os.fsencode(header)).hexdigest().encode()
            inner = b"#ifndef %b\n#define %b\n%b\n#endif" % (guard, guard, _ONCE.sub(b"", inner))
        line_number = text.count(b"\n", 0, match.start()) + 1
        return b"#line 1\n%b\n#line %d\n" % (inner, line_number)

    return _INCLUDE_OR_SKIPPED.sub(written_out, text)
