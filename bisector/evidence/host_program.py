"""A kernel probe as a C program and its data, for somebody who has neither this nor Python."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from bisector.comparing.reference import Reference
from bisector.errors import CannotError
from bisector.evidence.c_arguments import Row, argument_row, c_string
from bisector.evidence.pair import Pair
from bisector.evidence.probe_file import move_headers, move_linked
from bisector.kernels.includes import with_includes
from bisector.model import Kind, Symptom
from bisector.outputs.pages import render
from bisector.probe_plan import LaunchPlan
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.prober import Prober, Runner
from bisector.process import Limits
from bisector.recipe import Probe, typed_probe
from bisector.storage import empty, write_whole

_EXPORT_LIMITS = Limits(seconds=600, log_bytes=100_000)
"""The time is generous, because the probe's NumPy reference runs in it."""
_PROGRAM_SECONDS = 600
"""The program's own timeout, where neither the probe nor a hang gives it one."""
_TRIAL_SECONDS = 3600
"""The program times itself out, so this limit on trying it is only a last resort."""
_BUILD_AND_RUN = (
    'cc repro.c -o "$OUTPUT_DIR/repro" -lOpenCL || exit 125; "$OUTPUT_DIR/repro" "$DEVICE"'
)

Files = dict[str, bytes]
"""Contents by their path in the bundle."""


def host_program(pair: Pair, probe: Probe, notes: list[str]) -> Files:
    """Make the program's files, by name. Raises CannotError if it would not show the fault.

    An output that the probe gives no values for is compared with the good side's.
    """
    if pair.symptom.kind is Kind.SLOW:
        raise CannotError("a slowdown has no right or wrong for a program to check")
    kernel = Path(probe.plan["kernel"])
    files = {_kernel_name(probe): with_includes(kernel), **_data_files(pair, probe)}
    has_expected = any(name.endswith("-out.bin") for name in files)
    if pair.symptom.kind is Kind.WRONG_RESULT and not has_expected:
        raise CannotError("there are no expected outputs to compare with")
    files["repro.c"] = _program_source(pair, probe, files).encode()
    _try_out(pair, files, notes)
    return files


def _kernel_name(probe: Probe) -> str:
    return "kernel.spv" if probe.plan["kernel"].endswith(".spv") else "kernel.cl"


def _data_files(pair: Pair, probe: Probe) -> Files:
    """Have the worker write the inputs and the expected outputs."""
    good_outputs = None
    if pair.good and probe.plan["cases"]:
        run, good_outputs = pair.outputs(probe)
        if not run.symptom.passed:
            raise CannotError(f"the good side ends in {run.symptom}")
    exported = Reference(empty(pair.scratch / "export"))
    attempt = Attempt(
        Driver("none"), _EXPORT_LIMITS, Path(os.devnull), against=good_outputs, record=exported
    )
    run = Prober(probe, pair.scratch / "exporting", {}).export_data(attempt)
    if not run.symptom.passed:
        raise CannotError(f"the inputs cannot be written: {run.symptom}")
    return {f"data/{path.stem}.bin": bytes(np.load(path).data) for path in exported.files()}


def _program_source(pair: Pair, probe: Probe, files: Files) -> str:
    """Write `repro.c`, and add the headers and the linked sources that it needs to `files`."""
    plan = probe.plan
    portable = {options: move_headers(probe, options, files) for options in plan["option sets"]}
    bad = pair.attempt(pair.bad)
    hangs = pair.symptom.kind is Kind.HANG
    seconds = probe.spec.timeout or (bad.limits.seconds if hangs else _PROGRAM_SECONDS)
    variables = {name: bad.driver.env[name] for name in pair.driver.env} | probe.spec.env
    launches = [
        {
            "offset": None,
            **launch,
            "options": portable[launch["options"]],
            "args": _rows(launch, number, files),
        }
        for number, launch in enumerate(plan["cases"])
    ]
    return render(
        "repro.c",
        kernel=_kernel_name(probe),
        linked=move_linked(probe, plan, files) if "link" in plan else {},
        link_options=plan["link"]["options"] if "link" in plan else None,
        cases=launches,
        option_sets=list(portable.values()),
        # A path or another variable would mean nothing on somebody else's machine.
        variables={name: text for name, text in variables.items() if not re.search("[$/]", text)},
        compare=plan["compare"],
        rounds=plan["runs"],
        tries=1 if hangs else pair.retest.runs_to_show,
        seconds=int(seconds) + 1,
        literal=c_string,
    )


def _rows(launch: LaunchPlan, launch_number: int, files: Files) -> list[Row]:
    rows = []
    names = [argument["name"] for argument in launch["args"]]
    for number, argument in enumerate(launch["args"]):
        stem = f"data/{launch_number}-{number}"
        expected = f"{stem}-out.bin" if f"{stem}-out.bin" in files else None
        rows.append(argument_row(argument, f"{stem}-in.bin", expected, names))
    return rows


def _try_out(pair: Pair, files: Files, notes: list[str]) -> None:
    """Run the program on both sides. Raises CannotError unless it tells them apart."""
    folder = empty(pair.scratch / "program")
    for name, content in files.items():
        write_whole(folder / name, content)
    probe = typed_probe(_BUILD_AND_RUN, directory=folder)
    runner = pair.sides.runner(replace(probe, files=[folder / name for name in files]))
    for side in filter(None, (pair.bad, pair.good)):
        attempt = pair.attempt(side)
        if attempt.options:  # This side differs in its options, and the program's are fixed.
            continue
        symptom = _run_program(runner, attempt)
        if symptom.kind is Kind.CANNOT_TELL:
            notes.append(
                f"The C program does not compile here, so it is untried: {symptom.detail}. "
                "On Debian, ocl-icd-opencl-dev has the headers."
            )
            return
        if side == pair.bad and symptom.passed:
            raise CannotError("it passes on the bad side, so it would not show this fault")
        if side != pair.bad and not symptom.passed:
            raise CannotError(
                f"it fails on the good side too ({symptom}), so it would not show this fault"
            )


def _run_program(runner: Runner, attempt: Attempt) -> Symptom:
    env = {**attempt.driver.env, "DEVICE": attempt.driver.device or ""}
    limits = replace(attempt.limits, seconds=_TRIAL_SECONDS, extendable=False)
    attempt = replace(attempt, driver=replace(attempt.driver, env=env), limits=limits)
    return runner.run(attempt).symptom
