"""`bisect-driver init [CHECKOUT]`."""

from pathlib import Path
from typing import Annotated

import typer


def init_command(
    checkout: Annotated[Path, typer.Argument(help="The top of the driver's clone.")] = Path(),
    output: Annotated[Path, typer.Option(metavar="FILE", help="The recipe to write.")] = Path(
        "recipe.yaml"
    ),
) -> None:
    """Write a commented recipe for a CMake, meson, autotools or make project.

    Example: bisect-driver init ~/src/driver --output driver.yaml
    """
    from bisector.recipe import Overrides
    from bisector.recipe.draft import write_draft
    from bisector.workspace.command_line import command_line

    write_draft(checkout, output)
    command = command_line(["test", str(output), "HEAD"], Overrides())
    print(f"Wrote {output}. Read it, and then try it:\n  {command}")
