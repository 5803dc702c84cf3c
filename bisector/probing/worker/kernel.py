"""Run a kernel probe: build, then every case of its sweep, each checked against its reference."""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyopencl as cl

from bisector.probing.compare import POISON, Array, Mismatch
from bisector.probing.worker.arguments import Argument
from bisector.probing.worker.data import Data
from bisector.probing.worker.expected import expected_values
from bisector.probing.worker.kit import Kit, text_mismatch
from bisector.probing.worker.source import with_includes


def run_kernel_probe(kit: Kit, plan: dict[str, Any], numpy: Callable[..., Any] | None) -> None:
    source = with_includes(Path(plan["kernel"]))
    kit.need(*plan["implied"])
    started = time.perf_counter()
    programs = {options: kit.build(source, options) for options in plan["option sets"]}
    seconds = 0.0 if plan["cases"] else time.perf_counter() - started
    cases = [case for case in plan["cases"] if _is_there(programs[case["options"]], case)]
    if plan["cases"] and not cases:
        kit.cannot_tell("the preprocessor left none of the kernels in")
    for case in cases:
        kit.phase("transfer")
        arguments = [Argument(kit, argument, plan["seed"]) for argument in case["args"]]
        before = {each.name: each.before for each in arguments if hasattr(each, "before")}
        expected = expected_values(case["args"], before, numpy)
        label = case["label"] and f" ({case['label']})"
        for _ in range(plan["runs"]):
            kit.phase("transfer")
            values = [argument.send() for argument in arguments]
            sizes = tuple(case["global"]), case["local"] and tuple(case["local"])
            with _printed() as printed:
                started = time.perf_counter()
                kit.run(programs[case["options"]], case["entry"], *sizes, *values)
                seconds += time.perf_counter() - started
            kit.phase("read back")
            for argument in arguments:
                if argument.is_output:
                    _check(kit, argument, argument.fetch(), expected.get(argument.name), label)
            if plan["printf"] is not None:
                if mismatch := text_mismatch(printed[0], plan["printf"]):
                    kit.fail(f"printf{label}", mismatch)
            elif b"printf" in source:
                kit.expect_reference_text(f"printf{label}", printed[0])
    if plan["timed"]:
        kit.metric(seconds)


def _is_there(program: Any, case: dict[str, Any]) -> bool:
    """One of several kernels may stand under an `#if` that does not hold."""
    try:
        return not case["optional"] or cl.Kernel(program, case["entry"]) is not None
    except cl.Error as error:
        return bool(error.code != cl.status_code.INVALID_KERNEL_NAME)


@contextmanager
def _printed() -> Iterator[list[str]]:
    """Catch what the driver writes to standard output, and pass it on afterwards."""
    caught: list[str] = []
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
            caught.append(file.read().decode(errors="replace"))
            sys.stdout.buffer.write(caught[0].encode())


def _check(
    kit: Kit, argument: Argument, after: Data, expected: dict[str, Array] | None, label: str
) -> None:
    before = argument.before.members
    for member, actual in after.members.items():
        name = ".".join(filter(None, (argument.name, member))) + label
        if expected is None:
            kit.expect_reference(name, actual, before[member])
            continue
        wanted = expected.get(member)
        if wanted is None or wanted.dtype == object or wanted.size not in (1, actual.size):
            kit.cannot_tell(f"the reference does not give the {actual.size} numbers of {name}")
        kit.expect(name, actual, wanted)
    if expected is None and argument.plan["role"] == "out" and _all_poison(after.raw):
        detail = "never ran: not one element was written"
        kit.fail(argument.name + label, Mismatch("never ran", detail))


def _all_poison(raw: Array) -> bool:
    return bool(raw.min() == raw.max() == POISON)
