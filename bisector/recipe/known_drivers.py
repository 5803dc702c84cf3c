"""Find the recipe that knows a driver: the one behind its releases, or behind its library."""

import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from bisector.errors import InputError
from bisector.recipe.extends import find_recipe, read_recipe
from bisector.recipe.fields import validate
from bisector.recipe.load import Recipe
from bisector.recipe.named import expand, variables_in
from bisector.recipe.schema import BuiltFromSpec, DriverSpec, RecipeSpec
from bisector.shipped_files import shipped_recipes


def built_from(recipe: Recipe) -> BuiltFromSpec | None:
    """Choose the first entry that names a recipe, and whose patterns match the variables."""
    variables = recipe.variables
    for source in recipe.spec.built_from:
        fits = all(
            re.fullmatch(pattern, variables.get(name, "")) for name, pattern in source.vars.items()
        )
        if fits and expand(source.recipe, variables):
            return source
    return None


def home_of(source: BuiltFromSpec, recipe: Recipe) -> Path:
    """Give the folder from which the entry's recipe is named."""
    if recipe.overrides.variables.keys() & variables_in([source.recipe]):
        return recipe.overrides.directory or Path.cwd()
    return recipe.document.home("built-from")


def driver_of(recipe: Recipe) -> DriverSpec:
    """Give the recipe's driver. Releases also have the names and switches of their source."""
    own, source = recipe.spec.driver, built_from(recipe)
    with suppress(InputError):  # The other recipe need not be here until the search goes on to it.
        if source:
            name = expand(source.recipe, recipe.variables)
            base = _spec(find_recipe(name, home_of(source, recipe), "built-from")).driver
            inherited = {
                "workarounds": base.workarounds | own.workarounds,
                "names": [*base.names, *own.names],
                "prints_version": [*base.prints_version, *own.prints_version],
            }
            return own.model_copy(update=inherited)
    return own


def shipped_source_of(library: str | Path | None) -> tuple[str, DriverSpec] | None:
    """Give the name and the driver of the shipped recipe that builds a library of this name."""
    for name, path in shipped_recipes().items() if library else ():
        spec = _spec(path)
        glob = Path(spec.driver.library or "").name
        if spec.driver.names and "$" not in glob and fnmatch(Path(library or "").name, f"{glob}*"):
            return name, spec.driver
    return None


def shipped_releases_of(source: str) -> str | None:
    """Name the shipped recipe that has the releases of this one, and needs no variable set."""
    for name, path in shipped_recipes().items():
        if [each.recipe for each in _spec(path).built_from] == [source]:
            return name
    return None


def printed_version(driver: DriverSpec, answers: Iterable[str]) -> str | None:
    found = (re.search(pattern, text) for text in answers for pattern in driver.prints_version)
    return next((match[match.lastindex or 0] for match in found if match), None)


@cache
def _spec(path: Path) -> RecipeSpec:
    return validate(RecipeSpec, read_recipe(path))
