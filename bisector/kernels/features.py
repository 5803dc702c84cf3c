"""List the optional features that a kernel's source needs on any device."""

import re

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?', re.DOTALL)


def unconditional(source: str) -> str:
    """Return the code that is outside any `#if`, without its comments and strings."""
    depth = 0
    lines = []
    for line in _COMMENT_OR_STRING.sub(" ", source.replace("\\\n", "")).splitlines():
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
