"""Read a kernel's text, and find the optional features that it needs."""

import codecs
import re
from pathlib import Path

SPIRV_MAGIC = b"\x03\x02\x23\x07"
COMMENT_OR_STRING = r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|'\\?"'"""
"""A pattern for `re.DOTALL`. Its last part is a quotation mark that starts no string."""
_PIGLIT_SOURCE = re.compile(rb"^\[program source\].*", re.MULTILINE)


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


def unconditional(source: str) -> str:
    """Return the code that is outside any `#if`, without its comments and strings."""
    depth = 0
    lines = []
    code = re.sub(COMMENT_OR_STRING, " ", source.replace("\\\n", ""), flags=re.DOTALL)
    for line in code.splitlines():
        if directive := re.match(r"\s*#\s*(if|endif)", line):
            depth += 1 if directive[1] == "if" else -1
        if depth == 0:
            lines.append(line)
    return "\n".join(lines)


def features_used(source: str) -> list[str]:
    """List what a device must have, whatever its own preprocessor decides."""
    code = unconditional(source)
    found = set(re.findall(r"OPENCL\s+EXTENSION\s+(cl_(?:khr|intel)_\w+)\s*:\s*enable", code))
    if re.search(r"\bdouble(?:2|3|4|8|16)?\b", code):
        found.add("cl_khr_fp64")
    if re.search(r"\bimage[123]d\w*_t\b", code):
        found.add("images")
    return sorted(found)
