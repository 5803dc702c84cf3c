"""Start a probe's process, isolated from other drivers and from earlier runs, and observe it."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import gettempdir

from bisector.masking import masked
from bisector.model import Kind, Observation, Symptom
from bisector.probing import judge
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Loaded, borrowed_libraries, isolated
from bisector.probing.worker.messages import OWN_PROGRAMS
from bisector.process import Finished, Limits, run_process
from bisector.process.overlay import in_tree, with_overlay
from bisector.recipe import Probe
from bisector.recipe.named import expand
from bisector.storage import empty, require_room, stamps
from bisector.text import plain

_CONVERT_LIMITS = Limits(120, 20_000_000)
"""Seconds and bytes of output, both ample for disassembling one program."""
_LONGEST_ERROR = 300
_NO_GPU_RAN = "No GPU ran it: it was only compiled, for {}."


@dataclass(frozen=True)
class Launcher:
    """What a run in the worker and a run of a command have in common."""

    probe: Probe
    scratch: Path
    owner_env: Mapping[str, str]
    """Variables that every process must carry, so that strays can be found and ended."""

    def prepare(self, attempt: Attempt, *, icd_as_file: bool) -> dict[str, str]:
        """Empty the scratch directory for a new run, and return that run's environment."""
        driver = attempt.driver
        asked = dict(self.probe.spec.env)
        if attempt.dump:
            asked |= attempt.dump.env
        values = {**os.environ, **driver.env, "OUTPUT_DIR": str(self.scratch / "output")}
        expanded = {name: expand(value, values) for name, value in asked.items()}
        driver = replace(driver, env={**driver.env, **expanded, **self.owner_env})
        empty(self.scratch)
        env = isolated(driver, self.scratch, as_file=icd_as_file, traced=attempt.unattended)
        return {**env, **attempt.variables}

    def run(
        self, argv: list[str], attempt: Attempt, env: dict[str, str], progress: Path | None = None
    ) -> Finished:
        """Run a process to its end. While the file `progress` grows, it is making progress."""
        cwd = self.probe.directory
        overlay, view = attempt.driver.overlay, attempt.driver.view
        if (overlay or view) and "LD_PRELOAD" in env:  # Such a library may only load inside.
            argv = ["env", f"LD_PRELOAD={env['LD_PRELOAD']}", *argv]
            env = {name: value for name, value in env.items() if name != "LD_PRELOAD"}
        if overlay:
            argv = with_overlay(argv, overlay, self.scratch)
        elif view:
            argv = in_tree(argv, view)
        argv, outer_env = attempt.driver.system.command(argv, env, cwd, self.scratch)
        return run_process(
            argv,
            cwd=cwd,
            env=outer_env,
            log=attempt.log,
            limits=attempt.limits,
            patterns=judge.patterns(self.probe.spec),
            progress=progress,
        )

    def dump(self, attempt: Attempt, run: Finished) -> str | None:
        """Join the dumped files in the order of their writing, since names are often hashes."""
        spec, driver, scratch = attempt.dump, attempt.driver, self.scratch
        if spec is None:
            return None
        if spec.files is None:
            return run.output.rpartition(OWN_PROGRAMS)[2]
        pattern = spec.files.replace("$OUTPUT_DIR", "output").replace("$XDG_CACHE_HOME", "cache/*")
        files = filter(Path.is_file, scratch.glob(pattern.lstrip("/")))
        texts = []
        for file in sorted(files, key=lambda path: (path.stat().st_mtime_ns, path)):
            shell = ["/bin/sh", "-c", spec.convert or 'cat "$1"', "sh", str(file)]
            env = {**driver.system.environ, **driver.env}
            argv, outer = driver.system.command(shell, env, scratch, scratch)
            log = scratch / "convert"
            done = run_process(argv, cwd=scratch, env=outer, log=log, limits=_CONVERT_LIMITS)
            if done.status == 0:
                texts.append(done.stdout)
            else:
                texts.append(f"`convert` failed: {done.stderr[-_LONGEST_ERROR:]}")
        return "\n".join(texts)

    def observe(
        self, attempt: Attempt, run: Finished, symptom: Symptom, loaded: Loaded, dump: str | None
    ) -> Observation:
        """Make the observation. Raises SetupError if a full disk spoilt the run."""
        scratch = self.scratch
        if not symptom.passed:
            # A symptom that the probe declares may well be a message about a full disk.
            said = "" if symptom.declared else f"{run.output}\n{symptom.detail}"
            require_room([scratch, Path(gettempdir())], said)
        if loaded.foreign:
            how = "beside" if loaded.ours else "in place of"
            detail = f"the probe loaded another driver {how} this one: {', '.join(loaded.foreign)}"
            symptom = Symptom(Kind.CANNOT_TELL, detail, message="another driver")
        preloaded = self.probe.spec.env.get("LD_PRELOAD", "") if self.probe.spec.compile_for else ""
        if borrowed := borrowed_libraries(loaded, attempt.driver, preloaded.split()):
            detail = f"the system's {', '.join(borrowed)} answered, since the build has none"
            symptom = Symptom(Kind.CANNOT_TELL, detail, message="another compiler")
        backtrace = masked(run.hang.backtrace) if run.hang and run.hang.backtrace else None
        if backtrace:
            with attempt.log.open("a", encoding="utf-8") as log:
                print(f"\n{backtrace}", file=log)
        return Observation(
            replace(symptom, detail=masked(plain(symptom.detail))),
            run.seconds,
            time=time.time(),
            log=str(attempt.log),
            library=str(attempt.driver.library) if loaded.ours else None,
            backtrace=backtrace,
            facts={} if dump is None else {"ir": dump},
            notes=(_NO_GPU_RAN.format(gpu),) if (gpu := self.probe.spec.compile_for) else (),
            loaded=_system_libraries(loaded, work=scratch.parent) if attempt.unattended else {},
        )


def _system_libraries(loaded: Loaded, work: Path) -> dict[str, str]:
    """Return the size and time of each loaded library that is not in the work directory."""
    paths = sorted(path for path in loaded.everything if not path.startswith(f"{work}/"))
    return {path: f"{size} {changed}" for path, size, changed in stamps(paths)}
