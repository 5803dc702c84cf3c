"""`bisect-driver RECIPE`."""

from typing import Annotated

import typer

import bisector
from bisector.cli import flags
from bisector.outputs import watching


@flags.taking(flags.EVERYTHING)
def bisect_command(
    shared: flags.SharedFlags,
    recipe: flags.RecipeName,
    capture: Annotated[
        bool, typer.Option("--capture", help="Bisect with the one launch of --run that goes wrong.")
    ] = False,
) -> None:
    """Find the first bad commit. The same command again resumes.

    Example: bisect-driver pocl --repo ~/src/pocl --good v5.0 --bad v6.0 --probe fails.cl
    """
    options, loaded = shared.options, shared.recipe(recipe)
    with watching() as progress:
        search = bisector.bisect_by_capture if capture else bisector.bisect
        result = search(loaded, options, progress)
        if not capture and not result.status.names_commits:
            from bisector.capturing import with_launch_count

            result = with_launch_count(loaded, options, progress, result)
    flags.finish(result, as_json=shared.as_json)
