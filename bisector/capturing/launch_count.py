"""Where an application passes at both ends, find out whether it launched anything."""

from dataclasses import replace

from bisector.capturing.built_sides import BuiltSides
from bisector.capturing.recorder import Recorder
from bisector.capturing.search import why_no_launch
from bisector.errors import SetupError
from bisector.result import Result
from bisector.storage import empty, remove
from bisector.text import counted
from bisector.workspace.workspace import Workspace


def with_launch_count(space: Workspace, result: Result) -> Result:
    """Run the bad end once more with the recording layer, and add what that shows to the result."""
    ends = [step.example for step in result.steps if step.commit.hash in (result.good, result.bad)]
    both_pass = len(ends) == 2 and all(run.symptom.passed and run.library for run in ends)
    probe, options = space.recipe.probe, space.options
    is_application = probe.is_application and not probe.spec.metric
    if not (both_pass and is_application) or options.host or options.budget or result.pins:
        return result
    built = BuiltSides(space, result.span)
    sides = built.sides(built.builds, result.good, result.bad)
    try:
        trace = Recorder(probe, sides, empty(built.scratch), space.progress).record(sides.bad)
    except SetupError:  # There is no C compiler, and the result stands without this.
        return result
    finally:
        remove(built.scratch)
    result = replace(result, runs=result.runs + 1)
    if launches := len(trace.launches):
        note = (
            f"At the bad end the application launched {counted(launches, 'kernel')}. With "
            "--capture, a launch whose outputs differ from the good end's is the symptom."
        )
    elif trace.layer_loaded:
        note = f"The passes say nothing about kernels: {why_no_launch(trace)}."
    else:
        return result
    return replace(result, notes=(*result.notes, note))
