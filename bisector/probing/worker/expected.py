"""The values that a kernel's outputs are to have, where the probe itself gives them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bisector.model import Kind
from bisector.probing.compare import Array
from bisector.probing.worker.data import Data
from bisector.probing.worker.events import Verdict


def expected_values(
    arguments: Sequence[dict[str, Any]],
    before: Mapping[str, Data],
    numpy: Callable[..., Any] | None,
) -> dict[str, dict[str, Array]]:
    """For each such output, those of each member."""
    expected = {
        argument["name"]: before[argument["name"]].given(argument["expected"])
        for argument in arguments
        if "expected" in argument
    }
    if numpy is None:
        return expected
    parameters = inspect.signature(numpy).parameters
    everything = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    inputs = {k: data.for_numpy() for k, data in before.items() if everything or k in parameters}
    with np.errstate(all="ignore"):
        results = numpy(**inputs)
    outputs = [argument["name"] for argument in arguments if argument["role"] != "in"]
    if len(outputs) == 1 and not (isinstance(results, dict) and outputs[0] in results):
        results = {outputs[0]: results}
    if not isinstance(results, dict) or not results or not results.keys() <= {*outputs}:
        problem = f"the NumPy function must return a dict with keys among {outputs}"
        raise Verdict(Kind.CANNOT_TELL, problem, problem)
    for name, result in results.items():
        members = result if isinstance(result, dict) else {"": result}
        expected[name] = {member: np.asarray(values) for member, values in members.items()}
    return expected
