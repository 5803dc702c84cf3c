"""Check an entry of `requires` or `tools`: a tool, with or without bounds on its version."""

import re
from functools import cache

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from bisector.process import System
from bisector.storage import stamps

_ENTRY = re.compile(r"\s*([^\s<>=!~]*)\s*(.*)", re.DOTALL)

Version = tuple[int, ...]


def tool_of(entry: str) -> str:
    return split(entry)[0]


def split(entry: str) -> tuple[str, str]:
    """Split an entry into the tool and its bounds."""
    match = _ENTRY.fullmatch(entry)
    assert match
    return match[1], match[2]


def parse_version(text: str) -> Version:
    """Read the first version in a text. It is empty if there is none."""
    found = re.search(r"\d+(?:\.\d+)+|^\d+$", text, re.MULTILINE)
    return tuple(map(int, found[0].split("."))) if found else ()


def malformed(entry: str) -> str | None:
    """Say what is wrong with how the entry is written, if anything is."""
    tool, bounds = split(entry)
    try:
        _specifiers(bounds)
    except InvalidSpecifier:
        return f"{entry!r} is not a tool with bounds; write it like 'cmake>=3.20,<4', in quotes"
    if not tool:
        return f"{entry!r} names no tool; put an entry that has a comma in quotes"
    return None


def within(version: Version, bounds: str) -> bool:
    """Compare as many parts as each bound has, so that 3.5.2 meets `<=3.5`."""
    return all(
        ".".join(map(str, version[: bound.version.count(".") + 1])) in bound
        for bound in _specifiers(bounds)
    )


def unmet(entry: str, system: System, search: str | None) -> str | None:
    """Say why the system does not meet the entry, or return None if it does."""
    if problem := malformed(entry):
        return problem
    tool, bounds = split(entry)
    if not system.which(tool, search):
        return f"the tool {tool} is missing; install it first"
    if not bounds:
        return None
    version = version_of(tool, system, search)
    if not version:
        return f"`{tool} --version` prints no version; remove the bounds"
    if within(version, bounds):
        return None
    found = ".".join(map(str, version))
    return f"{tool} is version {found}, and {bounds} is needed; install such a version"


def variants(tool: str, system: System, search: str | None) -> list[str]:
    """List the tool's names, such as `llvm-config` and `llvm-config-15`, the newest first."""
    pattern = re.compile(rf"{re.escape(tool)}(-?\d[\d.]*)?")
    names = filter(pattern.fullmatch, system.programs(search))
    usable = [name for name in names if system.which(name, search)]
    return sorted(usable, key=lambda name: (version_of(name, system, search), name), reverse=True)


def version_of(tool: str, system: System, search: str | None) -> Version:
    path = system.which(tool, search)
    if path is None:
        return ()
    return _asked_version(path, system, stamps([path])[0] if system.own else None)


def _specifiers(bounds: str) -> SpecifierSet:
    return SpecifierSet(re.sub(r"(?<=\d)\s+(?=[<>=!])", ",", bounds))


@cache
def _asked_version(path: str, system: System, stamp: object) -> Version:
    """The stamp is only there so that a replaced program is asked again."""
    said = system.run([path, "--version"])
    return parse_version(said.stdout + said.stderr)
