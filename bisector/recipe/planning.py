"""Work a probe's settings out into its plan.

Whatever can be wrong with them is found here, where the file and the line are still known.
"""

from typing import cast

from bisector.probe_plan import FunctionPlan, ProbePlan, TolerancePlan
from bisector.recipe.argument_plan import load_array
from bisector.recipe.kernel_plan import plan_kernel
from bisector.recipe.probe_schema import OutputSpec
from bisector.recipe.probe_source import ProbeSource


def plan_probe(source: ProbeSource) -> ProbePlan:
    """Make the plan. The files that it reads are added to `source.files`."""
    spec = source.spec
    plan: ProbePlan = {
        "compare": cast(TolerancePlan, spec.compare.model_dump()),
        "options": spec.options,
        "needs": spec.needs,
        "seed": spec.seed,
        "timed": spec.metric is not None and not spec.measure,
    }
    # Keep this order: the probe's key covers its files in the order in which they are found.
    if spec.python:
        plan["python"] = _function(source, spec.python, "python", default="probe")
        plan["deviceless"] = spec.compile_only
    if spec.output:
        plan.update(_plan_output(source, spec.output))
    if spec.expect and spec.expect.numpy:
        plan["numpy"] = _function(source, spec.expect.numpy, "expect", "numpy", default="expected")
    if spec.expect and spec.expect.driver:
        plan["driver"] = str(source.find_file(spec.expect.driver, "expect", "driver"))
    if spec.kernel:
        plan.update(plan_kernel(source, source.find_file(spec.kernel, "kernel")))
    return plan


def _function(source: ProbeSource, text: str, *location: str, default: str) -> FunctionPlan:
    """Read `FILE` or `FILE:FUNCTION`."""
    file, _, function = text.partition(":")
    return [str(source.find_file(file, *location)), function or default]


def _plan_output(source: ProbeSource, output: OutputSpec) -> ProbePlan:
    plan: ProbePlan = {}
    if output.reference:
        path = source.find_file(output.reference, "output", "reference")
        plan["reference"] = str(path)
        if path.name.endswith(".npy"):
            with source.errors_at("output", "reference"):
                load_array(path)
    if output.type:
        with source.errors_at("output", "type"):
            plan["format"] = source.layout(output.type).members[0].format
    return plan
