"""Run a command in a stored view. The launcher that `triage` writes calls this."""

import os
import sys
from pathlib import Path

from bisector.errors import BisectError, SetupError
from bisector.process.overlay import in_tree
from bisector.storage import read_record
from bisector.triaging.trees import FORMAT, TreePlan, tree_for


def _launch(file: Path, command: list[str]) -> None:
    plan = read_record(file, TreePlan, FORMAT)
    if plan is None or not all(map(os.path.isdir, plan.layers)):
        raise SetupError("the good packages are gone; run `bisect-driver triage` again")
    tree = tree_for(plan, file.with_name("launched"))
    argv = in_tree(command or [os.environ.get("SHELL", "/bin/sh")], tree)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    try:
        _launch(Path(sys.argv[1]), sys.argv[2:])
    except (BisectError, OSError) as error:
        sys.exit(f"error: {error}")
