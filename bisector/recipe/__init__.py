"""Recipes and probe files: their schemas, and loading with errors that give file and line."""

from bisector.recipe.load import Overrides, Recipe, load_recipe
from bisector.recipe.probe import Probe, load_probe, typed_probe
from bisector.recipe.schema import LimitsSpec

__all__ = ["LimitsSpec", "Overrides", "Probe", "Recipe", "load_probe", "load_recipe", "typed_probe"]
