"""Say where a pass means nothing, because the driver was never loaded."""

from bisector.model import Observation
from bisector.recipe import Probe, Recipe

DRIVER_UNUSED = (
    "the command passed without ever loading the driver, so that says nothing about it. Check "
    "that it uses OpenCL through the ICD loader, and that it does not skip its work"
)


def has_a_driver(recipe: Recipe) -> bool:
    return bool(recipe.spec.driver.library or recipe.spec.driver.icd)


def passed_without_the_driver(probe: Probe, run: Observation) -> bool:
    """Judge a run for which there was a driver."""
    may_skip_it = not probe.in_worker and not probe.spec.compile_only
    return may_skip_it and run.symptom.passed and run.library is None
