"""Run a target's steps, confined and through ccache where those work."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir

from bisector.building.machine import ccache_variables
from bisector.building.target import Target
from bisector.history.git import REPOSITORY_VARIABLES
from bisector.process import Confinement, Finished, Limits, System, run_process
from bisector.storage import empty, require_room

_NOT_INHERITED = (*REPOSITORY_VARIABLES, "DESTDIR")


class Steps:
    """Runs steps for one work directory."""

    def __init__(
        self, work: Path, protected: Sequence[Path], owner_env: Mapping[str, str], log_bytes: int
    ) -> None:
        self._work = work
        self._protected = protected
        self._owner_env = owner_env
        self._log_bytes = log_bytes
        self._ccache: dict[tuple[System, str], dict[str, str]] = {}

    def run(
        self, target: Target, log: Path, watch: Callable[[str], None] | None
    ) -> tuple[str, Finished] | None:
        """Run the steps, and return the one that failed with how it ended, if one did."""
        inside = self._environment(target)
        source = Path(inside["SOURCE_DIR"])
        scratch = self._work / "cache"
        for path in target.writable:
            if not path.exists():
                path.mkdir(parents=True)
        writable = [Path("/tmp"), self._work, *target.writable]
        confinement = Confinement(writable, [*self._protected, *target.toolchains])
        deadline = time.monotonic() + target.timeout
        for step in target.steps:
            with log.open("a", encoding="utf-8") as file:
                print("$", step, file=file)
            limits = Limits(max(deadline - time.monotonic(), 0.01), self._log_bytes)
            shell = ["/bin/sh", "-c", step]
            argv, env = target.system.command(shell, inside, source, scratch, confinement)
            run = run_process(argv, cwd=source, env=env, log=log, limits=limits, watch=watch)
            if run.status != 0:
                require_room([self._work, Path(gettempdir())], run.output)
                return step, run
        return None

    def _environment(self, target: Target) -> dict[str, str]:
        # The user's own ccache settings could make it sloppy, or write to their cache.
        inherited = {
            name: value
            for name, value in target.system.environ.items()
            if name not in _NOT_INHERITED and not name.startswith(("CCACHE_", "DASK_"))
        }
        cache = self._work / "cache"
        inherited |= {"XDG_CACHE_HOME": str(cache), "TMPDIR": str(empty(cache / "tmp"))}
        env = {**inherited, **target.env, **self._owner_env}
        where = target.system, env.get("PATH", os.defpath)
        if where not in self._ccache:
            self._ccache = {where: ccache_variables(cache, *where)}
        return env | self._ccache[where]
