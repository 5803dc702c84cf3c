"""Run a target's steps, confined and through ccache where those work."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir

from bisector.building.plans import Target
from bisector.building.toolchain import ccache_variables
from bisector.history.git import REPOSITORY_VARIABLES
from bisector.process import Finished, Limits, Sandbox, run_process
from bisector.recipe.named import expand
from bisector.storage import empty, require_room

_NOT_INHERITED = (*REPOSITORY_VARIABLES, "DESTDIR")


class Steps:
    """Runs steps for one work directory."""

    def __init__(
        self, work: Path, protected: Sequence[Path], marks: Mapping[str, str], log_bytes: int
    ) -> None:
        self._work, self._protected, self._marks = work, protected, marks
        self._log_bytes = log_bytes
        self._ccache: dict[str, dict[str, str]] = {}

    def run(self, target: Target, log: Path) -> tuple[str, Finished] | None:
        """The step that failed and how it ended, if one did."""
        plan, env = target.plan, self._environment(target)
        for path in plan.writable:
            if not path.exists():
                path.mkdir(parents=True)
        sandbox = Sandbox([Path("/tmp"), self._work, *plan.writable], self._protected)
        deadline = time.monotonic() + plan.spec.timeout
        for step in plan.spec.steps:
            with log.open("a", encoding="utf-8") as file:
                print("$", step, file=file)
            limits = Limits(max(deadline - time.monotonic(), 0.01), self._log_bytes)
            argv = sandbox.wrap(["/bin/sh", "-c", step])
            run = run_process(argv, cwd=Path(env["SOURCE_DIR"]), env=env, log=log, limits=limits)
            if run.status != 0:
                require_room([self._work, Path(gettempdir())], run.output)
                return step, run
        return None

    def _environment(self, target: Target) -> dict[str, str]:
        # The user's own ccache settings could make it sloppy, or write to their cache.
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in _NOT_INHERITED and not name.startswith("CCACHE_")
        }
        cache = self._work / "cache"
        inherited |= {"XDG_CACHE_HOME": str(cache), "TMPDIR": str(empty(cache / "tmp"))}
        own = {name: expand(value, target.variables) for name, value in target.plan.env.items()}
        env = {**inherited, **own, **self._marks, **target.variables}
        search = env.get("PATH", os.defpath)
        if search not in self._ccache:
            self._ccache = {search: ccache_variables(cache, search)}
        return env | self._ccache[search]
