"""`bisect-driver doctor [RECIPE]`."""

import typer

from bisector.cli import flags
from bisector.text import plain


@flags.taking(f"{flags.SOURCE} good bad host")
def doctor_command(shared: flags.SharedFlags, recipe: flags.AnyRecipe = None) -> None:
    """Check the tools, the loader, the devices, the sandbox and the disk. Exits 2 on a problem.

    Example: bisect-driver doctor pocl --repo ~/src/pocl
    """
    from bisector.doctor import examine, install_command

    findings = examine(shared.recipe_alone(recipe) if recipe else None, shared.options)
    for finding in findings:
        print(f"{finding.level:8}{plain(finding.text)}")
    if command := install_command(finding.tool for finding in findings if finding.tool):
        print(f"\nOn Debian, this installs what is missing:\n  {plain(command)}")
    raise typer.Exit(2 if any(finding.level == "problem" for finding in findings) else 0)
