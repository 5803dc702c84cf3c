"""Start a probe's process, isolated from other drivers and from earlier runs."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.probing import judge
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import isolated
from bisector.process import Finished, run_process
from bisector.process.overlay import with_overlay
from bisector.recipe import Probe
from bisector.recipe.named import expand
from bisector.storage import empty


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
        if attempt.driver.overlay:
            argv = with_overlay(argv, attempt.driver.overlay, self.scratch)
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
