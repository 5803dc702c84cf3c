"""Offer the device that there is to a program that insists on a GPU.

A program that was refused a GPU and made no context has tested nothing. One that goes on with
another device by itself is left as it is.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile

from bisector.errors import SetupError
from bisector.model import Observation
from bisector.probing.attempt import Attempt
from bisector.process.native import cached_library

_SOURCE = Path(__file__).with_suffix(".c")
_OFFERED = "The program asks for a GPU, and this driver has none, so it was given {} as one."


class GpuOffer:
    def __init__(self) -> None:
        self._insists = False

    def run(self, run: Callable[[Attempt], Observation], attempt: Attempt) -> Observation:
        if attempt.driver.library is None or not attempt.driver.system.own:
            return run(attempt)
        try:
            layer = cached_library([_SOURCE])
        except SetupError:  # There is no C compiler.
            return run(attempt)
        layers = ":".join(filter(None, [attempt.variables.get("OPENCL_LAYERS"), str(layer)]))
        with NamedTemporaryFile("r", prefix="bisect-driver-") as noted:
            variables = {"OPENCL_LAYERS": layers, "BISECT_DRIVER_DEVICES": noted.name}
            if self._insists:
                variables["BISECT_DRIVER_OFFER"] = "1"
            observation = run(replace(attempt, variables={**attempt.variables, **variables}))
            seen = set(noted.read().split())
        if self._insists and "refused" in seen:
            return replace(observation, notes=(_OFFERED.format(observation.device),))
        if seen == {"refused"}:
            self._insists = True
            return self.run(run, attempt)
        return observation
