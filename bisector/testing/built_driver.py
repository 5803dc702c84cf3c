"""The driver that a build left in the prefix, as a probe needs to know it."""

import glob
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from bisector.installed.icds import library_named_by
from bisector.probing.isolation import Driver
from bisector.recipe import Recipe
from bisector.recipe.named import expand, variables_in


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
    device = expand(spec.device or "", recipe.variables) or None
    overlay = prefix if spec.overlay else None
    if spec.icd:
        if not (icd := expand(spec.icd, recipe.variables)):
            recipe.document.fail(
                ("driver", "icd"), "name the driver: its .icd file, or its library"
            )
        beside = recipe.document.home("driver", "icd") / icd
        installed = installed_driver(beside if beside.is_file() else icd, env, device)
        search = () if overlay else (prefix / "lib",)
        return replace(installed, identity=identity, search=search, overlay=overlay)
    pattern = expand(spec.library or "", {**recipe.variables, **of_build}).removeprefix("$PREFIX/")
    if not pattern:
        return Driver(identity, env=env, overlay=overlay)
    names = sorted(glob.glob(pattern, root_dir=prefix, recursive=True), key=len)
    found = [prefix / name for name in names if (prefix / name).is_file()]
    if not found:
        others = ", ".join(sorted(glob.glob("**/*.so*", root_dir=prefix, recursive=True))[:5])
        instead = f", but it has {others}" if others else ""
        return Driver(identity, missing=f"the build installed no {pattern} in {prefix}{instead}")
    # Installers copy one library to several names, and leave helper files beside it.
    stems = {path.name.partition(".so")[0] for path in found}
    if len(stems) > 1:
        cure = "make it match one library"
        for variable in variables_in([spec.library or ""]) & recipe.spec.vars.keys():
            cure += f", as with --set {variable}={names[-1]}"
        recipe.document.fail(("driver", "library"), f"this matches {', '.join(names)}; {cure}")
    library = _named_by_icd(found[0], prefix) if found[0].suffix == ".icd" else found[0]
    if library is None:
        return Driver(identity, missing=f"the library that {found[0]} names is not in {prefix}")
    # With an overlay its libraries are in the usual places, and may not suit a program outside.
    folders = () if overlay else tuple(dict.fromkeys([library.parent, prefix / "lib"]))
    driver = Driver(identity, library, env=env, device=device, search=folders, overlay=overlay)
    return replace(driver, prefix=prefix, compiler=tuple(spec.compiler))


def _named_by_icd(icd: Path, prefix: Path) -> Path | None:
    """Find the prefix's own copy of the library that an `.icd` file names, never the system's."""
    named = Path(library_named_by(icd))
    if named.is_absolute():
        paths = [named if named.is_relative_to(prefix) else prefix / named.relative_to("/")]
    else:
        names = glob.glob(f"**/{glob.escape(named.name)}", root_dir=prefix, recursive=True)
        paths = [prefix / name for name in sorted(names, key=len)]
    inside = (path for path in paths if path.resolve().is_relative_to(prefix))
    return next(filter(Path.is_file, inside), None)
