"""The driver that a build left in the prefix, as a probe needs to know it."""

import glob
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bisector.probing.isolation import Driver
from bisector.recipe import Recipe
from bisector.recipe.named import expand


def driver_variables(
    recipe: Recipe, places: Mapping[str, Path], of_build: Mapping[str, str]
) -> dict[str, str]:
    """List what the recipe gives every probe. `of_build` has the build's tools and era's `vars`."""
    env = {**recipe.variables, **of_build}
    env |= {name: str(places[name]) for name in ("PREFIX", *recipe.trees)}
    return env | {k: expand(v, {**os.environ, **env}) for k, v in recipe.spec.driver.env.items()}


def driver_in_prefix(
    recipe: Recipe,
    places: Mapping[str, Path],
    identity: str,
    of_build: Mapping[str, str],
    installed_driver: Callable[[str | Path, Mapping[str, str], str | None], Driver],
) -> Driver:
    """Find the driver's library among the installed files, or the installed driver to use."""
    spec = recipe.spec.driver
    prefix = places["PREFIX"]
    env = driver_variables(recipe, places, of_build)
    device = expand(spec.device, recipe.variables) if spec.device else None
    if spec.icd:
        if not (icd := expand(spec.icd, recipe.variables)):
            recipe.document.fail(
                ("driver", "icd"), "name the driver: its .icd file, or its library"
            )
        beside = recipe.document.home("driver", "icd") / icd
        installed = installed_driver(beside if beside.is_file() else icd, env, device or None)
        return replace(installed, identity=identity, search=(prefix / "lib",))
    if spec.library is None:
        return Driver(identity, env=env)
    pattern = expand(spec.library.removeprefix("$PREFIX/"), {**recipe.variables, **of_build})
    names = sorted(glob.glob(pattern, root_dir=prefix, recursive=True), key=len)
    found = [prefix / name for name in names if (prefix / name).is_file()]
    if not found:
        others = ", ".join(sorted(glob.glob("**/*.so*", root_dir=prefix, recursive=True))[:5])
        instead = f", but it has {others}" if others else ""
        return Driver(identity, missing=f"the build installed no {pattern} in {prefix}{instead}")
    # Installers copy one library to several names, and leave helper files beside it.
    stems = {path.name.partition(".so")[0] for path in found}
    if len(stems) > 1:
        recipe.document.fail(
            ("driver", "library"), f"this matches {', '.join(names)}; make it match one library"
        )
    search = tuple(dict.fromkeys([found[0].parent, prefix / "lib"]))
    return Driver(identity, found[0], env=env, device=device, search=search)
