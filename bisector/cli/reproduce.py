"""`bisect-driver reproduce RECIPE --commit REV | --report FILE`."""

from typing import Annotated

import typer

import bisector
from bisector.cli import flags
from bisector.outputs import watching


@flags.taking(flags.EVERYTHING, but="find")
def reproduce_command(
    shared: flags.SharedFlags,
    recipe: flags.RecipeName,
    commit: Annotated[
        str | None, flags.text("REV", "The commit or release that is blamed.")
    ] = None,
    report: Annotated[
        str | None, flags.text("FILE", "A bug report, mail or log; - for standard input.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what was read.")] = False,
) -> None:
    """Check the commit that a report blames. If it is wrong, or there is none, find the true one.

    Example: bisect-driver reproduce pocl --repo ~/src/pocl --probe fails.cl --report bug.txt
    """
    from bisector.reproducing.claim import read_report

    loaded = shared.recipe_alone(recipe) if dry_run else shared.recipe(recipe)
    text = None if report is None else read_report(report)
    with watching() as progress:
        ending = bisector.reproduce(
            loaded, commit, shared.options, progress, report=text, dry_run=dry_run
        )
    success = ending.claimed is not None if dry_run else ending.status in ("confirmed", "found")
    flags.leave(ending.to_json(), str(ending), success=success, as_json=shared.as_json)
