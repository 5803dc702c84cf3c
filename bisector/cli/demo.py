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
from bisector.outputs import watching


@flags.taking("repeat work_dir host workers scheduler as_json")
def demo_command(
    shared: flags.SharedFlags,
    case: Annotated[str, typer.Argument(help=f"One of: {', '.join(CASES)}.")] = "vector-add",
) -> None:
    """Bisect a small teaching driver. Needs only git and a C compiler.

    With --work-dir, the repository and its recipe are kept there to try other flags on.

    Example: bisect-driver demo precision --work-dir /tmp/demo
    """
    options, work_dir = shared.options, shared.options.work_dir
    kept = nullcontext(str(work_dir)) if work_dir else TemporaryDirectory(prefix="bisect-demo-")
    with kept as folder, watching() as progress:
        recipe = bisector.load_recipe(write_demo(case, Path(folder) / f"demo-{case}"))
        progress(bisector.Event("note", CASES[case].story))
        search = bisector.bisect_by_capture if CASES[case].is_application else bisector.bisect
        result = search(recipe, replace(options, work_dir=Path(folder)), progress)
    if not work_dir:
        note = "The demo's files are gone now; with --work-dir DIR they are kept."
        result = replace(result, notes=(*result.notes, note), repeat_command=None, bisect_log=None)
    flags.finish(result, as_json=shared.as_json)
