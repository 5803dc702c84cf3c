"""`bisect-driver mark RECIPE REV good|bad|skip|clear`."""

from typing import Annotated, Literal

import typer

import bisector
from bisector.cli import flags
from bisector.report import watching


def mark_command(
    recipe: flags.RecipeName,
    revision: flags.Revision,
    verdict: Annotated[
        Literal["good", "bad", "skip", "clear"], typer.Argument(help="clear takes a mark back.")
    ],
    repo: flags.Repo = None,
    probe: flags.ProbeName = None,
    run: flags.Run = None,
    settings: flags.Set = None,
    work_dir: flags.WorkDir = None,
) -> None:
    """Record your own verdict on a commit, which the search then believes without a build.

    Example: bisect-driver mark pocl 1a2b3c4 skip --repo ~/src/pocl
    """
    from bisector.session.single import mark

    overrides = bisector.Overrides(
        repo=repo, probe=probe, run=run, variables=flags.variables(settings)
    )
    loaded = bisector.load_recipe(recipe, overrides)
    with watching() as progress:
        given = None if verdict == "clear" else verdict
        commit = mark(loaded, revision, given, bisector.Options(work_dir), progress)
    print(f"{commit} is {f'marked {given}' if given else 'not marked'}")
