"""Run the recipe's `recover` command."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryFile

from bisector.layout import InWork
from bisector.masking import masked, revealed_variables
from bisector.model import Event
from bisector.text import duration, plain
from bisector.workspace.workspace import Workspace


def run_recover(space: Workspace, command: str) -> Path:
    """Run it, and return its log. What it starts is not killed, since that may be meant to stay."""
    recipe = space.recipe
    log = space.work / InWork.LOGS / "recover.log"
    home = recipe.document.home("recover")
    limit = recipe.spec.limits.recovery
    env = {**os.environ, **recipe.variables}
    env |= {"RECIPE_DIR": str(home), "HOST": space.options.host or ""}
    space.progress(Event("doing", "recovering"))
    with TemporaryFile() as file:
        try:
            subprocess.run(
                ["/bin/sh", "-c", command],
                cwd=home,
                env=revealed_variables(env),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                timeout=limit,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            space.note(f"`{plain(command)}` was not finished after {duration(limit)}")
        file.seek(0)
        with log.open("a", encoding="utf-8") as kept:
            kept.write(masked(file.read().decode(errors="replace")))
    return log
