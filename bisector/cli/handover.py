"""The commands that hand a bisection over: `export` and `import`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from bisector.cli.flags import SOURCE, Flags, Included, RecipeName, option, taking
from bisector.outputs import watching


@taking(f"{SOURCE} wait as_json")
def export(
    flags: Flags,
    recipe: RecipeName,
    output: Annotated[Path, option("FILE", "The archive to write, a gzipped tar file.")],
    builds: Annotated[bool, typer.Option("--builds", help="Add the stored builds.")] = False,
    include: Included = None,
) -> None:
    """Pack the last bisection, finished or not, for somebody else to go on with.

    Example: bisect-driver export pocl --repo ~/src/pocl --output handover.tar.gz
    """
    from bisector.evidence.case import recipe_as_last_used
    from bisector.handover.exporting import export

    given, options = flags.to_overrides(), flags.to_options()
    loaded, options = recipe_as_last_used(recipe, given, options, needs_a_probe=False)
    options = replace(options, host=None)
    with watching() as progress:
        written = export(
            loaded, output, options, progress, with_builds=builds, included=include or ()
        )
    flags.finish(written.to_json(), str(written))


@taking(f"{SOURCE} wait as_json")
def import_(
    flags: Flags,
    recipe: RecipeName,
    archive: Annotated[Path, typer.Argument(metavar="FILE", help="What export wrote.")],
    builds: Annotated[
        bool, typer.Option("--builds", help="Trust its builds, whose code later probes will run.")
    ] = False,
) -> None:
    """Take over an exported bisection. Its verdicts steer the next one, which checks the answer.

    An archive that unpacks to more than the recipe's limits.store, 20 GB by default, is refused.

    Example: bisect-driver import pocl handover.tar.gz --repo ~/src/pocl
    """
    from bisector.handover.importing import import_archive

    options, loaded = flags.to_options(), flags.recipe_alone(recipe)
    with watching() as progress:
        result = import_archive(loaded, archive, options, progress, with_builds=builds)
    flags.finish(result.to_json(), str(result))
