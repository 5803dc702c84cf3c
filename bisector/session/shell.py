"""A shell in which one commit's build is the only driver."""

import os
import signal
import subprocess

from bisector.errors import SetupError
from bisector.model import Event, Progress
from bisector.probing.isolation import isolated
from bisector.recipe import Recipe
from bisector.session.bench import open_bench
from bisector.session.installed import driver_in_prefix
from bisector.session.options import Options
from bisector.storage import empty
from bisector.text import short


def shell(recipe: Recipe, revision: str, options: Options, progress: Progress) -> int:
    """The shell's exit code. The work directory stays locked, since the prefix is in use."""
    with open_bench(recipe, options, progress) as bench:
        commit = bench.history.resolve(revision, "REV")
        build = bench.placed(commit, clean=True)
        driver = driver_in_prefix(recipe, bench.builder.places, build.install)
        if problem := build.failure or driver.missing:
            raise SetupError(f"{short(commit)} gives no driver: {problem}\nlog: {build.log}")
        env = isolated(driver, empty(bench.work / "run"), as_file=False)
        env = {name: value for name, value in env.items() if not name.startswith("LD_DEBUG")}
        progress(Event("note", f"{short(commit)} is the only driver here; `exit` leaves"))
        interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the shell
        try:
            return subprocess.run([os.environ.get("SHELL", "/bin/sh")], env=env).returncode
        finally:
            signal.signal(signal.SIGINT, interrupt)
