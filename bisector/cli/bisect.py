"""`bisect-driver RECIPE`."""

import bisector
from bisector.cli import flags
from bisector.report import watching


@flags.taking(flags.EVERYTHING)
def bisect_command(shared: flags.SharedFlags, recipe: flags.RecipeName) -> None:
    """Find the first bad commit. The same command again resumes.

    Example: bisect-driver pocl --repo ~/src/pocl --good v5.0 --bad v6.0 --probe fails.cl
    """
    options, loaded = shared.options, shared.recipe(recipe)
    with watching() as progress:
        result = bisector.bisect(loaded, options, progress)
    flags.finish(result, as_json=shared.as_json)
