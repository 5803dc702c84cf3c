"""Write a kernel probe's inputs and expected outputs as the bytes that a device would get."""

from bisector.comparing.numbers import Array
from bisector.comparing.reference import Reference
from bisector.probe_plan import ArgumentPlan, LaunchPlan, ProbePlan, is_output, output_name
from bisector.probing.worker.data import Data
from bisector.probing.worker.expected import NumpyReference, expected_values


def export(
    plan: ProbePlan, numpy: NumpyReference | None, against: Reference | None, to: Reference
) -> None:
    """Save each as `LAUNCH-ARGUMENT-in` or `-out`, by their numbers. No device is needed."""
    for launch_number, launch in enumerate(plan["cases"]):
        inputs = {}
        for number, argument in enumerate(launch["args"]):
            if argument["kind"] not in ("local", "sampler") and "within" not in argument:
                data = Data(argument)
                data.fill(plan["seed"])
                inputs[argument["name"]] = data
                to.save(f"{launch_number}-{number}-in", data.raw)
        expected = expected_values(launch["args"], inputs, numpy)
        for number, argument in enumerate(launch["args"]):
            if is_output(argument):
                given = expected.get(argument["name"], {})
                if output := _expected_output(launch, argument, given, against):
                    to.save(f"{launch_number}-{number}-out", output.raw)


def _expected_output(
    launch: LaunchPlan, argument: ArgumentPlan, given: dict[str, Array], against: Reference | None
) -> Data | None:
    """Take each member from the probe, or else from `against`. Returns None if both lack one."""
    data = Data(argument)
    for member, view in data.members.items():
        values = given.get(member)
        if values is None and against:
            values = against.load(output_name(launch, argument["name"], member))
        if values is None:
            return None
        view[:] = values.reshape(view.shape) if values.size == view.size else values
    return data
