"""`bisect-driver doctor [RECIPE]`."""

import typer

from bisector.cli import flags
from bisector.text import plain


def doctor_command(
    recipe: flags.AnyRecipe = None,
    repo: flags.Repo = None,
    settings: flags.Set = None,
    work_dir: flags.WorkDir = None,
) -> None:
    """Check the tools, the loader, the devices, the sandbox and the disk. Exits 2 on a problem.

    Example: bisect-driver doctor pocl --repo ~/src/pocl
    """
    from bisector.doctor import examine, install_command

    findings = examine(flags.recipe_alone(recipe, repo, settings) if recipe else None, work_dir)
    for finding in findings:
        print(f"{finding.level:8}{plain(finding.text)}")
    if command := install_command(finding.tool for finding in findings if finding.tool):
        print(f"\nOn Debian, this installs what is missing:\n  {plain(command)}")
    raise typer.Exit(2 if any(finding.level == "problem" for finding in findings) else 0)
