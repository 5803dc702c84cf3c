"""`bisect-driver hunt RECIPE`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

import bisector
from bisector.cli import flags
from bisector.outputs import watching

_MOST_OUTCOMES_INDENTED = 5000
"""Longer JSON goes on one line, since indenting it takes ten times the time and the memory."""


@flags.taking(flags.EVERYTHING, but="good bad find repair test whole_suite")
def hunt_command(
    shared: flags.SharedFlags,
    recipe: flags.RecipeName,
    html: Annotated[Path | None, flags.text("FILE", "Where to write the dashboard.")] = None,
    junit: Annotated[Path | None, flags.text("FILE", "Write JUnit XML there.")] = None,
    notify: Annotated[
        str | None, flags.text("COMMAND", "Gets the JSON on its input when there is news.")
    ] = None,
    fail_on: Annotated[
        Literal["new", "open", "regressions"],
        typer.Option(help="Exit 1 for any news, while a regression is open, or for a new one."),
    ] = "new",
) -> None:
    """One night's work: test the tip, and bisect what changed. Exits 0 if nothing is new.

    Example: bisect-driver hunt nightly.yaml --budget 6h --html public/index.html
    """
    options, loaded = shared.options, shared.recipe(recipe)
    with ExitStack() as screen:

        def deliver(night: "bisector.Night") -> None:
            screen.close()
            if shared.as_json and len(night.outcomes) > _MOST_OUTCOMES_INDENTED:
                flags.show({}, json.dumps(night.to_json()), as_json=False)
            else:
                flags.show(night.to_json(), str(night), as_json=shared.as_json)

        progress = screen.enter_context(watching())
        night = bisector.hunt(
            loaded, options, progress, html=html, junit=junit, notify=notify, deliver=deliver
        )
    raise typer.Exit(1 if night.fails(fail_on) else 0)
