"""The values that a kernel's outputs are to have, where the probe itself gives them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bisector.comparing.numbers import Array
from bisector.model import Kind
from bisector.probe_plan import ArgumentPlan, is_output
from bisector.probing.worker.data import Data
from bisector.probing.worker.messages import ProbeEnded

NumpyReference = Callable[..., Any]
"""The user's function that computes the outputs from the inputs."""


def expected_values(
    arguments: Sequence[ArgumentPlan], inputs: Mapping[str, Data], numpy: NumpyReference | None
) -> dict[str, dict[str, Array]]:
    """Return the expected values by output, and then by member."""
    expected = {
        argument["name"]: inputs[argument["name"]].read_contents(argument["expected"])
        for argument in arguments
        if "expected" in argument
    }
    if numpy is None:
        return expected
    outputs = [argument["name"] for argument in arguments if is_output(argument)]
    for name, result in _call(numpy, inputs, outputs).items():
        members = result if isinstance(result, dict) else {"": result}
        expected[name] = {member: np.asarray(values) for member, values in members.items()}
    return expected


def _call(
    numpy: NumpyReference, inputs: Mapping[str, Data], outputs: list[str]
) -> dict[str, object]:
    """Call the function with the inputs that it asks for, and return its results by output."""
    parameters = inspect.signature(numpy).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    wanted = [name for name in inputs if takes_all or name in parameters]
    arrays = {name: inputs[name].for_numpy() for name in wanted}
    with np.errstate(all="ignore"):
        results = numpy(**arrays)
    if len(outputs) == 1 and not (isinstance(results, dict) and outputs[0] in results):
        return {outputs[0]: results}
    if not isinstance(results, dict) or not results or not results.keys() <= set(outputs):
        problem = f"the NumPy function must return a dict with keys among {outputs}"
        raise ProbeEnded(Kind.CANNOT_TELL, problem, problem)
    return results
