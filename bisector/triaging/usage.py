"""See which files a run opens, maps, starts or looks for in vain. That only orders the suspects."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from bisector.building.accesses import Use, access_log
from bisector.model import Observation
from bisector.process.overlay import is_in_the_system
from bisector.triaging.trees import real_place

_LIBRARY = re.compile(r"(?:trying file=|calling init: )(/.+)")


@dataclass(frozen=True)
class Usage:
    paths: frozenset[str]
    programs: tuple[str, ...]

    @cached_property
    def folders(self) -> tuple[str, ...]:
        folders = {os.path.dirname(path) for path in self.paths}
        return tuple(sorted(f for f in folders if os.path.isdir(f) and is_in_the_system(f"{f}/")))

    @property
    def uses_opencl(self) -> bool:
        return any("libOpenCL" in path or path.endswith(".icd") for path in self.paths)

    def touches(self, paths: Iterable[str]) -> bool:
        """Say whether the run used or missed one of these paths. A folder is nobody's own."""
        alike = (path for path in paths if os.path.basename(path) in self._names)
        return any(str(real_place(p)) in self.paths and not os.path.isdir(p) for p in alike)

    @cached_property
    def _names(self) -> set[str]:
        return set(map(os.path.basename, self.paths))


def observed(
    run: Callable[[Mapping[str, str]], Observation], scratch: Path
) -> tuple[Observation, Usage]:
    """Make a run with these variables added. The dynamic linker's own files are in its trace."""
    with access_log(scratch, sees_tmp=True) as log:
        linker = {"LD_DEBUG": "libs,files", "LD_DEBUG_OUTPUT": str(scratch / "linker")}
        observation = run(log.variables | linker)
        accesses = [each for each in log.read() if each.use not in (Use.VARIABLE, Use.WRITE)]
    asked = {access.name for access in accesses}
    for trace in scratch.glob("linker.*"):
        asked.update(_LIBRARY.findall(os.fsdecode(trace.read_bytes())))
    real = cache(os.path.realpath)
    paths = {each for path in asked for each in (str(real_place(path)), real(path))}
    started = {real(access.name) for access in accesses if access.use == Use.RUN}
    programs = [path for path in sorted(started) if is_in_the_system(path) and os.path.isfile(path)]
    return observation, Usage(frozenset(filter(is_in_the_system, paths)), tuple(programs))
