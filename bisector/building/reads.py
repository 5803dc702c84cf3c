"""Which source files a build reads, and so how likely a commit is to change the driver."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from bisector.process import System

_BUILD_SYSTEM = re.compile(r"CMakeLists\.txt|meson[._].*|Makefile.*|configure.*|.*\.(cmake|in|sh)")
_NEARBY, _UNLIKELY = 0.3, 0.02


def files_read(source: Path, build: Path, installed: Iterable[str], system: System) -> list[str]:
    """From ninja's records, and the names of installed files. Empty where ninja is not used."""
    ninja = system.which("ninja", None)
    manifests = [*build.glob("build.ninja"), *build.glob("*/build.ninja")]
    if not ninja or not manifests:
        return []
    found: set[str] = set()
    for folder in (manifest.parent for manifest in manifests):
        for tool, pattern in (("graph", r'label="(.+?)"'), ("deps", r"(?m)^    (.+)$")):
            text = system.run([ninja, "-n", "-C", str(folder), "-t", tool]).stdout
            paths = {os.path.normpath(folder / name) for name in set(re.findall(pattern, text))}
            found |= {os.path.relpath(p, source) for p in paths if p.startswith(f"{source}/")}
    # What is only copied into the prefix is known by its name alone.
    return sorted(found | {f"/{os.path.basename(name)}" for name in installed}) if found else []


def commit_weights(
    commits: Iterable[str],
    changes: Mapping[str, Sequence[str]],
    reads: Collection[str],
    hints: Sequence[str],
) -> dict[str, float]:
    """No weight is zero: ninja does not know every input, and neither does the user."""
    folders = {os.path.dirname(name) for name in reads}
    patterns = [os.path.normpath(hint) for hint in hints]

    def weight(name: str) -> float:
        base = os.path.basename(name)
        if name in reads or f"/{base}" in reads:
            return 1.0
        if any(p == "." or fnmatchcase(name, p) or fnmatchcase(name, f"{p}/*") for p in patterns):
            return _NEARBY if reads else 1.0
        near = os.path.dirname(name) in folders or _BUILD_SYSTEM.fullmatch(base)
        return _NEARBY if near else _UNLIKELY

    return {c: max(map(weight, changes.get(c, ())), default=_NEARBY) for c in commits}
