"""Write a kernel probe's inputs and expected outputs as the bytes that a device would get."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bisector.probing.reference import Reference
from bisector.probing.worker.data import Data
from bisector.probing.worker.expected import expected_values


def export(
    plan: dict[str, Any], numpy: Callable[..., Any] | None, against: Reference | None, to: Reference
) -> None:
    """Each is saved as `CASE-ARGUMENT-in` or `-out`, by their numbers. No device is needed."""
    for number, case in enumerate(plan["cases"]):
        inputs = {}
        for n, argument in enumerate(case["args"]):
            if argument["kind"] not in ("local", "sampler"):
                size = argument["count"] * argument["layout"]["size"]
                inputs[argument["name"]] = data = Data(argument, np.empty(size, np.uint8))
                data.fill(plan["seed"])
                to.save(f"{number}-{n}-in", data.raw)
        expected = expected_values(case["args"], inputs, numpy)
        for n, argument in enumerate(case["args"]):
            if argument["role"] == "in":
                continue
            name, label = argument["name"], case["label"] and f" ({case['label']})"
            data = Data(argument, np.zeros_like(inputs[name].raw))
            for member, view in data.members.items():
                stored = ".".join(filter(None, (name, member))) + label
                values = expected.get(name, {}).get(member)
                values = against.load(stored) if values is None and against else values
                if values is None:
                    break
                view[:] = values.reshape(view.shape) if values.size == view.size else values
            else:
                to.save(f"{number}-{n}-out", data.raw)
