"""The commands that prepare a machine and a recipe: `doctor`, `init` and `schema`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from bisector.cli.flags import SOURCE, AnyRecipe, Flags, option, taking
from bisector.text import plain


@taking(f"{SOURCE} good bad host")
def doctor(flags: Flags, recipe: AnyRecipe = None) -> None:
    """Check the tools, the loader, the devices, the sandbox and the disk. Exits 2 on a problem.

    With no recipe, list the installed drivers, and say why one has no device. With one, check what
    it requires, and show which toolchains the range gets.

    Example: bisect-driver doctor pocl --repo ~/src/pocl
    """
    from bisector.doctor import examine, install_command

    findings = examine(flags.recipe_alone(recipe) if recipe else None, flags.to_options())
    for finding in findings:
        print(f"{finding.level:8}{plain(finding.text)}")
    if command := install_command(finding.tool for finding in findings if finding.tool):
        print(f"\nOn Debian, this installs what is missing:\n  {plain(command)}")
    raise typer.Exit(2 if any(finding.level == "problem" for finding in findings) else 0)


def init(
    checkout: Annotated[Path, typer.Argument(help="The top of the driver's clone.")] = Path(),
    output: Annotated[Path, option("FILE", "The recipe to write.")] = Path("recipe.yaml"),
) -> None:
    """Write a commented recipe for a CMake, meson, autotools or make project.

    Example: bisect-driver init ~/src/driver --output driver.yaml
    """
    from bisector.recipe import Overrides
    from bisector.recipe.draft import write_draft
    from bisector.workspace.command_line import command_line

    has_steps = write_draft(checkout, output)
    todo = "Read it" if has_steps else "No known build system was found, so fill in `build.steps`"
    command = command_line(["test", str(output), "HEAD"], Overrides())
    print(f"Wrote {output}. {todo}, and then try it:\n  {command}")


def schema(
    kind: Annotated[Literal["recipe", "probe"], typer.Argument(help="Of which file.")] = "recipe",
) -> None:
    """Print JSON Schema, for an editor to check and complete recipes or probe files with.

    Example: bisect-driver schema > recipe.schema.json
    """
    from bisector.recipe.json_schema import json_schema

    print(json.dumps(json_schema(kind), indent=1))
