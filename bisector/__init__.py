"""Find the commit that broke an OpenCL driver.

The names here are the public API, and the command line uses nothing else to do its work. They
load on first use, so that `--help` and the probes' worker start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bisector.errors import BisectError, InputError, SetupError
from bisector.model import Event, Kind, Observation, Outcome, Result, Status, Symptom

if TYPE_CHECKING:
    from bisector.recipe import Overrides, Probe, Recipe, load_probe, load_recipe, typed_probe
    from bisector.session import Options, bisect, probe, test

__all__ = [
    "BisectError", "Event", "InputError", "Kind", "Observation", "Options", "Outcome", "Overrides",
    "Probe", "Recipe", "Result", "SetupError", "Status", "Symptom", "bisect", "load_probe",
    "load_recipe", "probe", "test", "typed_probe",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bisector' has no attribute {name!r}")
    home = "session" if name in ("Options", "bisect", "probe", "test") else "recipe"
    return getattr(import_module(f"bisector.{home}"), name)
