"""`bisect-driver demo [CASE]`."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

import bisector
from bisector.cli import flags
from bisector.demo import CASES, write_demo
from bisector.report import watching


def demo_command(
    case: Annotated[str, typer.Argument(help=f"One of: {', '.join(CASES)}.")] = "vector-add",
    repeat: flags.Repeat = 1,
    work_dir: flags.WorkDir = None,
    as_json: flags.Json = False,
) -> None:
    """Bisect a small teaching driver. Needs only git and a C compiler.

    With --work-dir, the repository and its recipe are kept there to try other flags on.

    Example: bisect-driver demo precision --work-dir /tmp/demo
    """
    kept = nullcontext(str(work_dir)) if work_dir else TemporaryDirectory(prefix="bisect-demo-")
    with kept as folder, watching() as progress:
        recipe = bisector.load_recipe(write_demo(case, Path(folder) / f"demo-{case}"))
        progress(bisector.Event("note", CASES[case].story))
        result = bisector.bisect(recipe, bisector.Options(Path(folder), repeat=repeat), progress)
    if not work_dir:
        note = "The demo's files are gone now; with --work-dir DIR they are kept."
        result = replace(result, notes=(*result.notes, note), repeat_command=None, bisect_log=None)
    flags.finish(result, as_json=as_json)
