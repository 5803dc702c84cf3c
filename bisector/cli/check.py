"""`bisect-driver check RECIPE REV`."""

from pathlib import Path
from typing import Annotated

from bisector.cli import flags
from bisector.outputs import watching


@flags.taking(flags.EVERYTHING, but="good bad find repair")
def check_command(
    shared: flags.SharedFlags,
    recipe: flags.RecipeName,
    revision: flags.Revision,
    base: Annotated[
        str | None, flags.text("REV", "What it is to merge into; source.branch by default.")
    ] = None,
    junit: Annotated[Path | None, flags.text("FILE", "Write JUnit XML there.")] = None,
    markdown: Annotated[Path | None, flags.text("FILE", "Write text for a merge request.")] = None,
) -> None:
    """Compare a branch with its merge base, and bisect what changed. Exits 0 if nothing is worse.

    Example: bisect-driver check nightly.yaml my-branch --markdown comment.md
    """
    from bisector.hunting.branch_check import check
    from bisector.hunting.junit import junit_xml
    from bisector.storage import write_whole

    options, loaded = shared.options, shared.recipe(recipe)
    with watching() as progress:
        result = check(loaded, revision, options, progress, base=base)
    if junit:
        write_whole(junit, junit_xml(result.findings, loaded.name))
    if markdown:
        write_whole(markdown, result.markdown())
    flags.leave(result.to_json(), str(result), success=result.passed, as_json=shared.as_json)
