"""Check an entry of `requires`: a tool, with or without bounds on its version."""

import re
import shutil
import subprocess

from packaging.specifiers import InvalidSpecifier, SpecifierSet

_ENTRY = re.compile(r"\s*([^\s<>=!~]*)\s*(.*)", re.DOTALL)


def tool_of(entry: str) -> str:
    return _split(entry)[0]


def _split(entry: str) -> tuple[str, str]:
    match = _ENTRY.fullmatch(entry)
    assert match
    return match[1], match[2]


def unmet(entry: str, search: str | None) -> str | None:
    """What is wrong, or None. `==15` and `<=3.5` go by as many parts as they have."""
    tool, bounds = _split(entry)
    try:
        specifiers = SpecifierSet(re.sub(r"(?<=\d)\s+(?=[<>=!])", ",", bounds))
    except InvalidSpecifier:
        return f"{entry!r} is not a tool with bounds; write it like 'cmake>=3.20,<4', in quotes"
    if not tool:
        return f"{entry!r} names no tool; put an entry that has a comma in quotes"
    if not (path := shutil.which(tool, path=search)):
        return f"the tool {tool} is missing; install it first"
    if not bounds:
        return None
    said = subprocess.run(
        [path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )
    if not (found := re.search(r"\d+(?:\.\d+)+|^\d+$", said.stdout + said.stderr, re.MULTILINE)):
        return f"`{tool} --version` prints no version; remove the bounds"
    parts = found[0].split(".")
    if all(".".join(parts[: s.version.count(".") + 1]) in s for s in specifiers):
        return None
    return f"{tool} is version {found[0]}, and {bounds} is needed; install such a version"
