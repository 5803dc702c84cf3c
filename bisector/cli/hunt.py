"""`bisect-driver hunt RECIPE`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import bisector
from bisector.cli import flags
from bisector.report import watching


@flags.taking(flags.EVERYTHING, but="good bad find repair test whole_suite")
def hunt_command(
    shared: flags.SharedFlags,
    recipe: flags.RecipeName,
    html: Annotated[Path | None, flags.text("FILE", "Where to write the dashboard.")] = None,
    junit: Annotated[Path | None, flags.text("FILE", "Write JUnit XML there.")] = None,
    notify: Annotated[
        str | None, flags.text("COMMAND", "Gets the JSON on its input when there is news.")
    ] = None,
) -> None:
    """One night's work: test the tip, and bisect what changed. Exits 0 if nothing is new.

    Example: bisect-driver hunt nightly.yaml --budget 6h --html public/index.html
    """
    options, loaded = shared.options, shared.recipe(recipe)
    with ExitStack() as screen:

        def deliver(night: "bisector.Night") -> None:
            screen.close()
            flags.show(night.to_json(), str(night), as_json=shared.as_json)

        progress = screen.enter_context(watching())
        night = bisector.hunt(
            loaded, options, progress, html=html, junit=junit, notify=notify, deliver=deliver
        )
    raise typer.Exit(0 if night.status == "quiet" else 1)
