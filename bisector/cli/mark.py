"""`bisect-driver mark RECIPE REV good|bad|skip|clear`."""

from typing import Annotated, Literal

import typer

from bisector.cli import flags
from bisector.outputs import watching


@flags.taking(f"{flags.SOURCE} probe test wait {flags.JUDGING}")
def mark_command(
    shared: flags.SharedFlags,
    recipe: flags.RecipeName,
    revision: flags.Revision,
    verdict: Annotated[
        Literal["good", "bad", "skip", "clear"], typer.Argument(help="clear takes a mark back.")
    ],
) -> None:
    """Record your own verdict on a commit, which the search then believes without a build.

    Example: bisect-driver mark pocl 1a2b3c4 skip --repo ~/src/pocl
    """
    from bisector.session.single import mark

    loaded, word = shared.recipe(recipe), None if verdict == "clear" else verdict
    with watching() as progress:
        commit = mark(loaded, revision, word, shared.options, progress)
    print(f"{commit} is {f'marked {word}' if word else 'not marked'}")
