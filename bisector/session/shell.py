"""A shell in which one commit's build is the only driver."""

import os
import signal
import subprocess
from pathlib import Path

from bisector.errors import SetupError
from bisector.model import Event, Progress
from bisector.probing.isolation import isolated
from bisector.recipe import Recipe
from bisector.session.options import Options
from bisector.session.rig import Rig
from bisector.session.workspace import open_workspace
from bisector.storage import empty
from bisector.text import short


def shell(recipe: Recipe, revision: str, options: Options, progress: Progress) -> int:
    """The shell's exit code. The work directory stays locked, since the prefix is in use."""
    with open_workspace(recipe, options, progress) as space:
        commit, rig = space.history.resolve(revision, "REV"), Rig(space, recipe)
        build = rig.placed(commit, clean=True)
        driver = rig.driver(commit, build)
        if problem := build.failure or driver.missing:
            raise SetupError(f"{short(commit)} gives no driver: {problem}\nlog: {build.log}")
        env = isolated(driver, scratch := empty(space.work / "run"), as_file=False)
        env = {name: value for name, value in env.items() if not name.startswith("LD_DEBUG")}
        program = os.environ.get("SHELL", "/bin/sh")
        program = driver.system.which(program, None) or "/bin/sh"
        argv, outer = driver.system.command([program], env, Path.cwd(), scratch)
        progress(Event("note", f"{short(commit)} is the only driver here; `exit` leaves"))
        interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell
        try:
            return subprocess.run(argv, env=outer).returncode
        finally:
            signal.signal(signal.SIGINT, interrupt)
