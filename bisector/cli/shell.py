"""`bisect-driver shell RECIPE REV`."""

import typer

import bisector
from bisector.cli import flags
from bisector.report import watching


def shell_command(
    recipe: flags.RecipeName,
    revision: flags.Revision,
    repo: flags.Repo = None,
    settings: flags.Set = None,
    jobs: flags.Jobs = None,
    work_dir: flags.WorkDir = None,
) -> None:
    """Open a shell in which that commit's build is the only OpenCL driver.

    Example: bisect-driver shell pocl v6.0 --repo ~/src/pocl
    """
    from bisector.session.shell import shell

    loaded = flags.recipe_alone(recipe, repo, settings)
    with watching(live=False) as progress:
        raise typer.Exit(shell(loaded, revision, bisector.Options(work_dir, jobs), progress))
