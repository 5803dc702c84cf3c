"""The commands that watch a branch: `hunt` and `check`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

import bisector
from bisector.cli.flags import SEARCHING, Flags, RecipeName, Revision, Text, option, taking
from bisector.outputs import watching

_MOST_OUTCOMES_INDENTED = 5000
"""Longer JSON goes on one line, since indenting it takes ten times the time and the memory."""

JUnit = Annotated[Path | None, option("FILE", "Write JUnit XML there.")]


@taking(SEARCHING)
def hunt(
    flags: Flags,
    recipe: RecipeName,
    html: Annotated[Path | None, option("FILE", "Where to write the dashboard.")] = None,
    junit: JUnit = None,
    notify: Annotated[Text, option("COMMAND", "Is given the JSON if there is news.")] = None,
    fail_on: Annotated[
        Literal["new", "open", "regressions"],
        option(None, "Exit 1 for any news, while a regression is open, or for a new one."),
    ] = "new",
) -> None:
    """One night's work: test the tip, and bisect what changed. Exits 0 if nothing is new.

    Example: bisect-driver hunt nightly.yaml --budget 6h --html public/index.html
    """
    options, loaded = flags.to_options(), flags.recipe(recipe)
    with ExitStack() as screen:

        def deliver(night: "bisector.Night") -> None:
            screen.close()
            indent = None if len(night.outcomes) > _MOST_OUTCOMES_INDENTED else 1
            flags.show(night.to_json(), str(night), indent=indent)

        progress = screen.enter_context(watching())
        night = bisector.hunt(
            loaded, options, progress, html=html, junit=junit, notify=notify, deliver=deliver
        )
    raise typer.Exit(1 if night.fails(fail_on) else 0)


@taking(f"{SEARCHING} test whole_suite")
def check(
    flags: Flags,
    recipe: RecipeName,
    revision: Revision,
    base: Annotated[Text, option("REV", "What it merges into; source.branch by default.")] = None,
    junit: JUnit = None,
    markdown: Annotated[Path | None, option("FILE", "Write text for a merge request.")] = None,
) -> None:
    """Compare a branch with its merge base, and bisect what changed. Exits 0 if nothing is worse.

    Example: bisect-driver check nightly.yaml my-branch --markdown comment.md
    """
    from bisector.hunting import branch_check
    from bisector.hunting.junit import junit_xml
    from bisector.outputs.sharing import publish

    options, loaded = flags.to_options(), flags.recipe(recipe)
    with watching() as progress:
        result = branch_check.check(loaded, revision, options, progress, base=base)
    if junit:
        publish(junit, junit_xml(result, loaded.name))
    if markdown:
        publish(markdown, result.markdown())
    flags.finish(result.to_json(), str(result), success=not result.fails("regressions"))
