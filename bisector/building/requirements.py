"""Check an entry of `requires` or `tools`: a tool, with or without bounds on its version."""

import re
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bisector.process import System
from bisector.storage import stamps

_ENTRY = re.compile(r"\s*([^\s<>=!~]*)\s*(.*)", re.DOTALL)


def tool_of(entry: str) -> str:
    return split(entry)[0]


def split(entry: str) -> tuple[str, str]:
    """The tool and its bounds."""
    match = _ENTRY.fullmatch(entry)
    assert match
    return match[1], match[2]


def unmet(entry: str, system: System, search: str | None) -> str | None:
    """What is wrong, or None. `==15` and `<=3.5` go by as many parts as they have."""
    tool, bounds = split(entry)
    try:
        specifiers = SpecifierSet(re.sub(r"(?<=\d)\s+(?=[<>=!])", ",", bounds))
    except InvalidSpecifier:
        return f"{entry!r} is not a tool with bounds; write it like 'cmake>=3.20,<4', in quotes"
    if not tool:
        return f"{entry!r} names no tool; put an entry that has a comma in quotes"
    if not (path := system.which(tool, search)):
        return f"the tool {tool} is missing; install it first"
    if not bounds:
        return None
    if not (parts := _version(path, system)):
        return f"`{tool} --version` prints no version; remove the bounds"
    if all(".".join(parts[: s.version.count(".") + 1]) in s for s in specifiers):
        return None
    return f"{tool} is version {'.'.join(parts)}, and {bounds} is needed; install such a version"


def variants(tool: str, system: System, search: str | None) -> list[str]:
    """The tool's names, such as `llvm-config` and `llvm-config-15`, the newest first."""
    pattern = re.compile(rf"{re.escape(tool)}(-?\d[\d.]*)?")
    paths = {n: system.which(n, search) for n in filter(pattern.fullmatch, system.programs(search))}
    versions = {name: _version(path, system) for name, path in paths.items() if path}
    return sorted(versions, key=lambda name: ([*map(int, versions[name])], name), reverse=True)


def _version(path: str, system: System) -> list[str]:
    return _asked(path, system, stamps([path])[0] if system.own else None)


@cache
def _asked(path: str, system: System, stamp: object) -> list[str]:
    said = system.run([path, "--version"])
    found = re.search(r"\d+(?:\.\d+)+|^\d+$", said.stdout + said.stderr, re.MULTILINE)
    return found[0].split(".") if found else []
