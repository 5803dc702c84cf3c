"""A shell in which one commit's build is the only driver."""

import os
import signal
import subprocess
from pathlib import Path

from bisector.errors import SetupError
from bisector.layout import InWork
from bisector.masking import revealed, revealed_variables
from bisector.model import Event, Progress
from bisector.probing.isolation import isolated
from bisector.recipe import Recipe
from bisector.storage import empty
from bisector.testing.probe_runner import ProbeRunner
from bisector.text import short
from bisector.workspace.options import Options
from bisector.workspace.workspace import open_workspace


def shell(recipe: Recipe, revision: str, options: Options, progress: Progress) -> int:
    """Run the shell, and return its exit code. The work directory stays locked meanwhile."""
    with open_workspace(recipe, options, progress) as space:
        commit = space.history.resolve(revision, "REV")
        builds = space.builds.for_range(commit, commit)
        builds.targets.require_buildable(commit)
        runner = ProbeRunner(space, recipe)
        build = runner.placed(builds, commit, clean=True)
        driver = runner.driver(builds, commit, build)
        if problem := build.failure or driver.missing:
            raise SetupError(f"{short(commit)} gives no driver: {problem}\nlog: {build.log}")
        scratch = empty(space.work / InWork.RUN)
        env = isolated(driver, scratch, as_file=False)
        env = {name: value for name, value in env.items() if not name.startswith("LD_DEBUG")}
        program = os.environ.get("SHELL", "/bin/sh")
        program = driver.system.which(program, None) or "/bin/sh"
        argv, outer = driver.system.command([program], env, Path.cwd(), scratch)
        progress(Event("note", f"{short(commit)} is the only driver here; `exit` leaves"))
        interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell
        try:
            return subprocess.run([*map(revealed, argv)], env=revealed_variables(outer)).returncode
        finally:
            signal.signal(signal.SIGINT, interrupt)
