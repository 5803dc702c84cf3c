"""The command `cache`, which looks after stored builds and fetched toolchains."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bisector.cli.flags import AnyRecipe, Flags, Text, option, parsed, taking
from bisector.errors import InputError
from bisector.text import counted, plain, short

Action = Literal["list", "verify", "prune"]


@taking("repo work_dir")
def cache(
    flags: Flags,
    action: Annotated[Action, typer.Argument(help="What to do.")] = "list",
    recipe: AnyRecipe = None,
    size: Annotated[Text, option("SIZE", "What prune keeps; by default nothing.", "--size")] = None,
) -> None:
    """List, verify or prune a recipe's stored builds; with no recipe, the fetched toolchains.

    Observations are always kept.

    Example: bisect-driver cache prune pocl --repo ~/src/pocl --size 2GB
    """
    from bisector.recipe.fields import parse_size
    from bisector.workspace.workdir import default_work_dir

    limit = parsed(parse_size, size, "--size") or 0
    work_dir = flags.work_dir
    if work_dir is None and recipe is not None:
        work_dir = default_work_dir(flags.recipe_alone(recipe))
    if work_dir is not None:
        _builds(action, work_dir, limit)
    elif action == "verify":
        raise InputError("name a recipe, or a store with --work-dir")
    if work_dir is None or action == "list":
        _toolchains(action, limit)


def _builds(action: Action, work_dir: Path, limit: int) -> None:
    from bisector.building import upkeep
    from bisector.workspace.open_store import open_store

    with open_store(work_dir) as store:
        if action == "verify":
            damaged = upkeep.verify(store)
            print(f"{counted(damaged, 'damaged build')}; any such is built again when it is needed")
            raise typer.Exit(1 if damaged else 0)
        if action == "prune":
            print(f"freed {upkeep.prune(store, limit) / 1e6:.1f} MB")
        else:
            for held in upkeep.holdings(store):
                build = held.build
                state = "failed" if build.failure else "pruned" if build.evicted else "stored"
                how = "clean" if build.clean else "incremental"
                print(f"{state}  {how:11} {held.bytes / 1e6:8.1f} MB ", *map(short, held.commits))
        print(f"{sum(store.objects.sizes().values()) / 1e6:.1f} MB in {store.directory}")


def _toolchains(action: Action, limit: int) -> None:
    from bisector.toolchains.cache import ToolchainCache

    cache = ToolchainCache()
    if action == "prune":
        from bisector.capturing.installed import forget_unfinished_captures

        forget_unfinished_captures()
        print(f"freed {cache.prune(limit) / 1e6:.1f} MB of toolchains")
    for toolchain in cache.listing():
        lock = toolchain.lock
        packages = ", ".join(map(str, lock.requested))
        print(plain(f"toolchain  {lock.name:23} {toolchain.bytes / 1e6:8.1f} MB  {packages}"))
