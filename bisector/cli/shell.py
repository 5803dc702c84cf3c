"""`bisect-driver shell RECIPE REV`."""

import typer

from bisector.cli import flags
from bisector.outputs import watching


@flags.taking(f"{flags.SOURCE} jobs repair wait")
def shell_command(
    shared: flags.SharedFlags, recipe: flags.RecipeName, revision: flags.Revision
) -> None:
    """Open a shell in which that commit's build is the only OpenCL driver.

    Example: bisect-driver shell pocl v6.0 --repo ~/src/pocl
    """
    from bisector.session.shell import shell

    loaded = shared.recipe_alone(recipe)
    with watching(live=False) as progress:
        raise typer.Exit(shell(loaded, revision, shared.options, progress))
