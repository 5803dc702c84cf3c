"""Try made-up inputs for each launch, until some stay in bounds, repeat, and write something.

A kernel with a race, or one that adds floats atomically, depends on the order of its work-groups.
A busy machine runs them in the same order each time, so the kernel is also built to run backwards.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from math import gcd
from pathlib import Path
from typing import Any

import pyopencl as cl

from bisector.kernels.includes import with_includes
from bisector.model import Kind
from bisector.probe_plan import LaunchPlan, ProbePlan
from bisector.probing.input_choices import varied
from bisector.probing.worker.arguments import Arguments
from bisector.probing.worker.kernel import build_programs, has_kernel, run_launch
from bisector.probing.worker.kit import Kit, error_name
from bisector.probing.worker.messages import ProbeEnded

_LONGEST_REPORT = 200
_GROUP_SIDES = {1: 64, 2: 8, 3: 4}
# Each group takes the ids of the group at the other end. Groups of unequal sizes keep their own.
_REVERSED_GROUPS = b"""\
size_t reversed_group_id_(uint d) {
    if (get_num_groups(d) * get_local_size(d) != get_global_size(d)) return get_group_id(d);
    return get_num_groups(d) - 1 - get_group_id(d);
}
size_t reversed_global_id_(uint d) {
    return get_global_id(d) + (reversed_group_id_(d) - get_group_id(d)) * get_local_size(d);
}
#undef get_group_id
#undef get_global_id
#define get_group_id(d) reversed_group_id_(d)
#define get_global_id(d) reversed_global_id_(d)
#define reversed_index_(d) (get_global_id(d) - get_global_offset(d))
#define get_global_linear_id() ((reversed_index_(2) * get_global_size(1) + reversed_index_(1)) \\
    * get_global_size(0) + reversed_index_(0))
#line 1
"""


def run_trials(kit: Kit, plan: ProbePlan, trials: Sequence[Sequence[int]]) -> None:
    """`trials` has the choices to try for each launch.

    The fact `trials` lists each launch, choice and objection. The objection is None for one that
    was running when the process ended, and for one that Oclgrind could not run.
    """
    programs = build_programs(kit, plan)
    reversed_program = cache(partial(_build_reversed, kit, plan))
    results: list[list[Any]] = []
    for number, (launch, choices) in enumerate(zip(plan["cases"], trials, strict=True)):
        program = programs[launch["options"]]
        for choice in choices:
            results.append([number, choice, None])
            kit.note({"trials": results})
            inputs = varied(plan, launch, choice)
            objection: str | None
            if not has_kernel(program, launch):
                objection = ""
            elif log := os.environ.get("OCLGRIND_LOG"):
                objection = _oclgrind_report(kit, program, inputs, plan["seed"], Path(log))
            else:
                objection = _objection(kit, program, reversed_program, inputs, plan["seed"])
            results[-1][2] = objection
            kit.note({"trials": results})
            if objection == "":
                break


def _objection(
    kit: Kit,
    program: Any,
    reversed_program: Callable[[str], Any | None],
    launch: LaunchPlan,
    seed: int,
) -> str:
    """Say what is wrong with these inputs, or return "" if nothing is."""
    try:
        arguments = Arguments(kit, launch["args"], seed)
        outputs = arguments.outputs

        def results(build: Any) -> tuple[list[str], list[bytes]]:
            _, printed = run_launch(kit, build, launch, arguments)
            return sorted(printed.splitlines()), [each.fetch().numbers() for each in outputs]

        first = results(program)
        if first == ([], [each.before.numbers() for each in outputs]):
            return "it writes nothing"
        if results(program) != first:
            return "it disagrees with itself from run to run"
        backwards = reversed_program(launch["options"])
        if backwards is not None and results(backwards) != first:
            return "its result depends on the order of its work-groups"
        return ""
    except ProbeEnded as ended:
        is_the_kernels = ended.symptom.kind is Kind.WRONG_RESULT
        return f"it {ended.symptom.message} a buffer" if is_the_kernels else ended.symptom.detail
    except cl.Error as error:
        return f"{error.routine} returns {error_name(error)}"


def _oclgrind_report(
    kit: Kit, program: Any, launch: LaunchPlan, seed: int, log: Path
) -> str | None:
    known = log.stat().st_size if log.exists() else 0
    # Oclgrind runs only two work-groups here, and by itself would make them of one work-item.
    side = _GROUP_SIDES[len(launch["global"])]
    group = launch["local"] or [gcd(size, side) for size in launch["global"]]
    try:
        arguments = Arguments(kit, launch["args"], seed)
        run_launch(kit, program, launch | {"local": group}, arguments)
    except (ProbeEnded, cl.Error):
        return None
    report = log.read_bytes()[known:].decode(errors="replace") if log.exists() else ""
    faults = [
        line for line in report.splitlines() if line.startswith(("Invalid", "Index", "Work-"))
    ]
    return f"Oclgrind says: {faults[0][:_LONGEST_REPORT]}" if faults else ""


def _build_reversed(kit: Kit, plan: ProbePlan, options: str) -> Any | None:
    """Give the program, or None if the driver does not accept it in this form."""
    try:
        return kit.build(_REVERSED_GROUPS + with_includes(Path(plan["kernel"])), options)
    except ProbeEnded:
        return None
