"""Run a target's steps, confined and through ccache where those work, and see what they use."""

import os
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from tempfile import gettempdir
from typing import NamedTuple

from bisector.building.accesses import Access, AccessLog, access_log
from bisector.building.compilers import (
    HEADERS,
    LEVEL,
    ccache_variables,
    header_variables,
    path_that_goes_on,
)
from bisector.building.failure import AN_ERROR
from bisector.building.inputs import (
    Inputs,
    edited_since,
    files_used,
    programs_used,
    variables_used,
)
from bisector.building.target import Target
from bisector.history.git import REPOSITORY_VARIABLES
from bisector.layout import NAMES_IN_WORK, InWork
from bisector.masking import masked
from bisector.process import Confinement, Finished, Limits, System, run_process
from bisector.storage import empty, require_room

_NOT_INHERITED = (*REPOSITORY_VARIABLES, "DESTDIR", "XDG_CACHE_HOME", "TMPDIR", HEADERS, LEVEL)


class StepsRun(NamedTuple):
    """How a target's steps went."""

    failed: tuple[str, Finished] | None
    """The step that failed, and how it ended."""
    inputs: Inputs | None
    """None if they could not be observed."""
    names_commit: bool
    """A script of theirs uses `$COMMIT`."""


class Steps:
    """Runs steps for one work directory."""

    def __init__(
        self, work: Path, protected: Sequence[Path], owner_env: Mapping[str, str], log_bytes: int
    ) -> None:
        self._work = work
        self._protected = protected
        self._owner_env = owner_env
        self._log_bytes = log_bytes
        self._wrappers: dict[tuple[System, str, bool], dict[str, str]] = {}

    def run(
        self,
        target: Target,
        log: Path,
        watch: Callable[[str], None] | None,
        *,
        clean: bool,
        unoptimised: bool,
    ) -> StepsRun:
        """A `clean` build may be one that an answer rests on, so it gets no precompiled headers.

        Nor does any build until one has worked: the clean ones need its plain objects from ccache.
        """
        env, started = self._environment(target), time.time_ns()
        precompiled = self._work / InWork.CACHE / "precompiled" / target.plan[:12]
        if precompiled.is_dir() and target.precompile and not clean:
            env |= header_variables(precompiled, Path(env["SOURCE_DIR"]), target.precompile)
            env[LEVEL] = "-O0" if unoptimised else ""
        folder = self._work / InWork.CACHE / "accesses"
        with access_log(folder, sees_tmp=not target.system.wrapper) as logged:
            failed = self._run(target, env, logged, log, watch)
            if target.precompile and not failed:
                precompiled.mkdir(parents=True, exist_ok=True)
            if not (accesses := logged.read()):
                return StepsRun(failed, None, names_commit=False)
        variables = variables_used(accesses, target.steps)
        inherited = filter(_is_inherited, variables - {*target.env, *self._owner_env})
        programs = programs_used(accesses, env.get("PATH", os.defpath)) if target.system.own else ()
        files = self._files(target, accesses)
        inputs = Inputs.now(files, inherited, programs) | edited_since(files, started)
        return StepsRun(failed, inputs, "COMMIT" in variables)

    def _files(self, target: Target, accesses: Collection[Access]) -> set[str]:
        recipe = Path(target.env["RECIPE_DIR"])
        own = [self._work / name for name in NAMES_IN_WORK] + [*target.toolchains]
        own += [path for path in target.writable if not recipe.is_relative_to(path)]
        return files_used(accesses, own, system=target.system.own) - {f"{self._work}/", "/tmp/"}

    def _run(
        self,
        target: Target,
        inside: Mapping[str, str],
        logged: AccessLog,
        log: Path,
        watch: Callable[[str], None] | None,
    ) -> tuple[str, Finished] | None:
        source = Path(inside["SOURCE_DIR"])
        scratch = self._work / InWork.CACHE
        for path in target.writable:
            if not path.exists():
                path.mkdir(parents=True)
        writable = [Path("/tmp"), self._work, *target.writable]
        confinement = Confinement(writable, [*self._protected, *target.toolchains])
        deadline = time.monotonic() + target.timeout
        for step in target.steps:
            with log.open("a", encoding="utf-8") as file:
                print("$", masked(step), file=file)
            limits = Limits(max(deadline - time.monotonic(), 0.01), self._log_bytes)
            shell = logged.shell(step)
            argv, env = target.system.command(shell, inside, source, scratch, confinement)
            run = run_process(
                argv, cwd=source, env=env, log=log, limits=limits, patterns=[AN_ERROR], watch=watch
            )
            if run.status != 0:
                require_room([self._work, Path(gettempdir())], run.output)
                return step, run
        return None

    def _environment(self, target: Target) -> dict[str, str]:
        inherited = {k: v for k, v in target.system.environ.items() if _is_inherited(k)}
        cache = self._work / InWork.CACHE
        inherited |= {"XDG_CACHE_HOME": str(cache), "TMPDIR": str(empty(cache / "tmp"))}
        inherited["BISECT_DRIVER_PYTHON"] = sys.executable
        env = {**inherited, **target.env, **self._owner_env}
        search, precompiles = env.get("PATH", os.defpath), bool(target.precompile)
        key = target.system, search, precompiles
        if key not in self._wrappers:
            variables = ccache_variables(cache, target.system, search, may_precompile=precompiles)
            path = path_that_goes_on(cache, target.system, variables.get("PATH", search))
            self._wrappers = {key: variables | {"PATH": path}}
        return env | self._wrappers[key]


def _is_inherited(name: str) -> bool:
    # The user's own ccache settings could make it sloppy, or write to their cache.
    return name not in _NOT_INHERITED and not name.startswith(("CCACHE_", "DASK_"))
