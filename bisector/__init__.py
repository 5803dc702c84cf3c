"""Find the commit that broke an OpenCL driver.

The names here are the public API, and all else is private. They load on first use, so that
`--help` and the probes' worker start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bisector.bisection import bisect
    from bisector.capturing import Capture, bisect_by_capture, capture
    from bisector.errors import BisectError, InputError, SetupError
    from bisector.hunting import Night, hunt
    from bisector.model import Event, Kind, Observation, Status, Symptom
    from bisector.recipe import Overrides, Probe, Recipe, load_probe, load_recipe, typed_probe
    from bisector.reproducing import Reproduction, reproduce
    from bisector.result import Outcome, Result
    from bisector.session.single import test
    from bisector.testing.installed_probe import probe
    from bisector.triaging import Triage, triage
    from bisector.workspace.options import Options

__all__ = [
    "BisectError",
    "Capture",
    "Event",
    "InputError",
    "Kind",
    "Night",
    "Observation",
    "Options",
    "Outcome",
    "Overrides",
    "Probe",
    "Recipe",
    "Reproduction",
    "Result",
    "SetupError",
    "Status",
    "Symptom",
    "Triage",
    "bisect",
    "bisect_by_capture",
    "capture",
    "hunt",
    "load_probe",
    "load_recipe",
    "probe",
    "reproduce",
    "test",
    "triage",
    "typed_probe",
]  # fmt: skip

_HOMES = {"bisect": "bisection", "test": "session.single", "probe": "testing.installed_probe"}
_HOMES |= {"Options": "workspace.options"}
_HOMES |= dict.fromkeys(("BisectError", "InputError", "SetupError"), "errors")
_HOMES |= dict.fromkeys(("Event", "Kind", "Observation", "Status", "Symptom"), "model")
_HOMES |= dict.fromkeys(("Outcome", "Result"), "result")
_HOMES |= dict.fromkeys(("Triage", "triage"), "triaging")
_HOMES |= dict.fromkeys(("Night", "hunt"), "hunting")
_HOMES |= dict.fromkeys(("Reproduction", "reproduce"), "reproducing")
_HOMES |= dict.fromkeys(("Capture", "bisect_by_capture", "capture"), "capturing")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bisector' has no attribute {name!r}")
    return getattr(import_module(f"bisector.{_HOMES.get(name, 'recipe')}"), name)
