"""Run a kernel probe: build it, make every launch, and check each against its reference."""

import ctypes
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import StringIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyopencl as cl

from bisector.comparing.numbers import POISON, Array, Mismatch
from bisector.kernels.includes import with_includes
from bisector.probe_plan import LaunchPlan, ProbePlan, output_name
from bisector.probing.worker.arguments import Arguments, MemoryArgument
from bisector.probing.worker.expected import NumpyReference, expected_values
from bisector.probing.worker.kit import Kit, text_mismatch
from bisector.probing.worker.messages import OWN_PROGRAMS, ProbeEnded

_MOST_NAMES_SHOWN = 8


def run_kernel_probe(kit: Kit, plan: ProbePlan, numpy: NumpyReference | None) -> None:
    """Run the probe. Its metric is the time in its kernels, or without launches, in the build."""
    prints = b"printf" in with_includes(Path(plan["kernel"]))
    started = time.perf_counter()
    programs = build_programs(kit, plan)
    build_seconds = time.perf_counter() - started

    launches = [each for each in plan["cases"] if has_kernel(programs[each["options"]], each)]
    if plan["cases"] and not launches:
        kit.cannot_tell("the preprocessor left none of the kernels in")
    if "unreadable" in plan:
        kit.cannot_tell(f"no kernel was found ({plan['unreadable']}); give `entry` and `args`")
    kernel_seconds = 0.0
    for launch in launches:
        kit.phase("transfer")
        arguments = Arguments(kit, launch["args"], plan["seed"])
        expected = expected_values(launch["args"], arguments.inputs, numpy)
        for _ in range(plan["runs"]):
            seconds, printed = run_launch(kit, programs[launch["options"]], launch, arguments)
            kernel_seconds += seconds
            kit.phase("read back")
            for output in arguments.outputs:
                _check_output(kit, launch, output, expected.get(output.name))
            if plan["printf"] is not None:
                if mismatch := text_mismatch(printed, plan["printf"]):
                    kit.fail(output_name(launch, "printf"), mismatch)
            elif prints:
                kit.expect_reference_text(output_name(launch, "printf"), printed)
    if plan["timed"]:
        kit.metric(kernel_seconds if launches else build_seconds)


def build_programs(kit: Kit, plan: ProbePlan) -> dict[str, object]:
    """Build the program once for each set of options."""
    source = with_includes(Path(plan["kernel"]))
    if "absent gpu" not in plan:  # One that is not there may deny what it can compile.
        kit.need(*plan["implied"])
    else:
        print(OWN_PROGRAMS, file=sys.stderr, flush=True)
    try:
        programs = {options: _build(kit, plan, source, options) for options in plan["option sets"]}
        for path, options in plan.get("programs", ()):
            programs[path] = kit.build(with_includes(Path(path)), options)
        return programs
    except ProbeEnded as ended:
        if advice := _advice(ended.symptom.detail, plan):
            ended.symptom = replace(ended.symptom, detail=advice)
        raise


def _build(kit: Kit, plan: ProbePlan, source: bytes, options: str) -> Any:
    if "link" not in plan:
        return kit.build(source, options)
    others = [(with_includes(Path(path)), how) for path, how in plan["link"]["files"]]
    return kit.link([(source, options), *others], plan["link"]["options"])


def _advice(error: str, plan: ProbePlan) -> str | None:
    """If the driver's error is about a header or a name that a host would give, say what to do."""
    for header in plan.get("missing headers", []):
        if header["name"] in error:
            return (
                f"{header['where']}: {header['name']} was not found. Put it beside the kernel, "
                "or pass --options '-I FOLDER'"
            )
    undefined = plan.get("undefined", [])
    for each in undefined:
        if re.search(rf"\b{each['name']}\b", error):
            if "switch" in each:
                return (
                    f"{each['where']}: {each['name']} is not defined. Pass --options "
                    f"'-D{each['switch']}', which turns on the includes that define it"
                )
            names = dict.fromkeys([each["name"], *(other["name"] for other in undefined)])
            options = " ".join(f"-D{name}=..." for name in list(names)[:_MOST_NAMES_SHOWN])
            return (
                f"{each['where']}: {each['name']} is not defined. If the host program defines "
                f"it, pass --options '{options}'. If another file does, #include that file"
            )
    return None


def has_kernel(program: Any, launch: LaunchPlan) -> bool:
    """Say whether the kernel was compiled. One of several may be under a false `#if`."""
    if not launch["optional"]:
        return True
    try:
        cl.Kernel(program, launch["entry"])
    except cl.Error as error:
        return bool(error.code != cl.status_code.INVALID_KERNEL_NAME)
    return True


def run_launch(
    kit: Kit, program: Any, launch: LaunchPlan, arguments: Arguments
) -> tuple[float, str]:
    """Run the kernel once. Returns the seconds that it took, and what it printed."""
    kit.phase("transfer")
    values = arguments.send()
    group = tuple(launch["local"]) if launch["local"] else None
    offset = tuple(launch["offset"]) if "offset" in launch else None
    with _captured_output() as printed:
        started = time.perf_counter()
        kit.run(program, launch["entry"], tuple(launch["global"]), group, *values, offset=offset)
        seconds = time.perf_counter() - started
    return seconds, printed.getvalue()


@contextmanager
def _captured_output() -> Iterator[StringIO]:
    """Catch what the driver writes to standard output, and pass it on afterwards."""
    caught = StringIO()
    sys.stdout.flush()
    flush = ctypes.CDLL(None).fflush
    flush(None)
    original = os.dup(1)
    with TemporaryFile(dir=os.environ["OUTPUT_DIR"]) as file:
        os.dup2(file.fileno(), 1)
        try:
            yield caught
        finally:
            flush(None)
            os.dup2(original, 1)
            os.close(original)
            file.seek(0)
            caught.write(file.read().decode(errors="replace"))
            sys.stdout.buffer.write(caught.getvalue().encode())


def _check_output(
    kit: Kit, launch: LaunchPlan, argument: MemoryArgument, expected: dict[str, Array] | None
) -> None:
    """Compare an output with its expected values, or without them, with the reference run."""
    after = argument.fetch()
    before = argument.before.members
    for member, actual in after.members.items():
        name = output_name(launch, argument.name, member)
        if expected is None:
            kit.expect_reference(name, actual, before[member])
            continue
        wanted = expected.get(member)
        if wanted is None or wanted.dtype == object or wanted.size not in (1, actual.size):
            kit.cannot_tell(f"the reference does not give the {actual.size} numbers of {name}")
        kit.expect(name, actual, wanted, **argument.plan.get("compare", {}))
    is_unchecked = expected is None and argument.plan["role"] == "out"
    if is_unchecked and after.raw.min() == after.raw.max() == POISON:
        detail = "never ran: not one element was written"
        kit.fail(output_name(launch, argument.name), Mismatch("never ran", detail))
