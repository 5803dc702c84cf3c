"""`bisect-driver cache list|verify|prune [RECIPE]`."""

from typing import Annotated, Literal

import typer

from bisector.cli import flags
from bisector.errors import InputError
from bisector.text import counted, short


@flags.taking("repo work_dir")
def cache_command(
    shared: flags.SharedFlags,
    action: Annotated[Literal["list", "verify", "prune"], typer.Argument()] = "list",
    recipe: flags.AnyRecipe = None,
    size: Annotated[
        str | None, typer.Option(help="What prune keeps, such as 2GB; by default nothing.")
    ] = None,
) -> None:
    """List, verify or prune the builds in a recipe's store. Observations are always kept.

    Example: bisect-driver cache prune pocl --repo ~/src/pocl --size 2GB
    """
    from bisector.building import upkeep
    from bisector.recipe.fields import parse_size
    from bisector.session.keeping import open_store
    from bisector.session.workdir import default_work_dir

    if (work_dir := shared.options.work_dir) is None:
        if recipe is None:
            raise InputError("name a recipe, or a store with --work-dir")
        work_dir = default_work_dir(shared.recipe_alone(recipe))
    with open_store(work_dir) as store:
        if action == "verify":
            damaged = upkeep.verify(store)
            print(f"{counted(damaged, 'damaged build')}; any such is built again when it is needed")
            raise typer.Exit(1 if damaged else 0)
        if action == "prune":
            limit = flags.parsed(parse_size, size, "--size") or 0
            print(f"freed {upkeep.prune(store, limit) / 1e6:.1f} MB")
        for held in upkeep.holdings(store) if action == "list" else ():
            build = held.build
            state = "failed" if build.failure else "pruned" if build.evicted else "stored"
            how = "clean" if build.clean else "incremental"
            print(f"{state}  {how:11} {held.bytes / 1e6:8.1f} MB ", *map(short, held.commits))
        print(f"{sum(store.objects.sizes().values()) / 1e6:.1f} MB in {store.directory}")
