"""Run a kernel probe under Oclgrind, for races, stray accesses and uninitialised values."""

import os
from collections.abc import Collection
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from bisector.errors import CannotError
from bisector.evidence.parts import OclgrindCheck
from bisector.installed.libraries import oclgrind_library
from bisector.model import Kind
from bisector.probing.attempt import Attempt
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import Limits
from bisector.recipe import Probe
from bisector.storage import remove
from bisector.text import plain
from bisector.workspace.options import Clock

_CHECKS = {
    "races": ("OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES"),
    "uninitialised values": ("OCLGRIND_UNINITIALIZED",),
}
"""Oclgrind's plug-ins, each with its variables. It always looks for stray accesses."""
_WITHOUT_POINTERS = """
#define sincos(x, p) ({ __typeof__(+(x)) x_ = (x); *(p) = cos(x_); sin(x_); })
#define fract(x, p) ({ __typeof__(+(x)) x_ = (x); *(p) = floor(x_); x_ - floor(x_); })
#define modf(x, p) ({ __typeof__(+(x)) x_ = (x); *(p) = trunc(x_); x_ - trunc(x_); })
#define frexp(x, p) ({ __typeof__(+(x)) x_ = (x); *(p) = ilogb(x_) + 1; ldexp(x_, -*(p)); })
#line 1
"""
"""The check for uninitialised values aborts on a built-in that writes through a private pointer."""
_LOG_BYTES = 100_000
# One fault is reported for every work-item that meets it, so the first few reports are enough.
_MOST_REPORTS = 3
_LONGEST_REPORTS = 3000
_LONGEST_ERROR = 200


def own_faults(
    probe: Probe, scratch: Path, seconds: float = 300, without: Collection[str] = ()
) -> OclgrindCheck:
    """Run each check that can run, since a plug-in may abort on a valid kernel.

    Raises CannotError if none can.
    """
    names = [name for name in _CHECKS if name not in without]
    choices = [each for size in range(len(names), -1, -1) for each in combinations(names, size)]
    clock, first_error = Clock(seconds), ""
    for chosen in choices:
        try:
            reports = _reports(probe, scratch, clock.left, chosen)
        except CannotError as error:
            first_error = first_error or str(error)
            if clock.out_of_time:
                break
            continue
        left_out = [name for name in _CHECKS if name not in chosen]
        check = OclgrindCheck(reports=reports)
        return check | {"not_checked": left_out} if left_out else check
    raise CannotError(first_error)


def verdict_on(check: OclgrindCheck) -> str:
    """Say in sentences what a check that reported nothing has shown."""
    left_out = check.get("not_checked", [])
    looked_for = ["stray accesses", *(name for name in _CHECKS if name not in left_out)]
    text = f"Oclgrind finds no {' and no '.join(looked_for)} in the kernel."
    if left_out:
        text += f" It could not look for {' or '.join(left_out)}, since that check aborts."
    return text


def _reports(probe: Probe, scratch: Path, seconds: float, checks: Collection[str]) -> str:
    if probe.spec.kind != "kernel" or probe.spec.compile_only:
        raise CannotError("it checks only a kernel probe that runs")
    library = oclgrind_library()
    if library is None:
        raise CannotError("Oclgrind is not installed")
    log = scratch / "oclgrind.log"
    scratch.mkdir(parents=True, exist_ok=True)
    remove(log)
    env = {variable: "1" for name in checks for variable in _CHECKS[name]} | {
        "OCLGRIND_LOG": str(log),
        "OCLGRIND_MAX_ERRORS": str(_MOST_REPORTS),
        "RECIPE_DIR": str(probe.directory),
    }
    once = replace(probe, plan=probe.plan | {"runs": 1})
    attempt = Attempt(
        installed_driver(library, env, None),
        Limits(seconds, _LOG_BYTES),
        Path(os.devnull),
        options="-cl-opt-disable",  # The optimiser would remove the accesses that are looked for.
        prelude=_WITHOUT_POINTERS if "uninitialised values" in checks else "",
    )
    symptom = Prober(once, scratch / "oclgrind", {}).run(attempt).symptom
    reports = plain(log.read_text(errors="replace")).strip() if log.exists() else ""
    ran_to_the_end = symptom.kind in (Kind.PASS, Kind.WRONG_RESULT)
    if "FATAL ERROR" in reports or not (reports or ran_to_the_end):
        raise CannotError(f"Oclgrind cannot run this kernel: {reports[:_LONGEST_ERROR] or symptom}")
    return reports[:_LONGEST_REPORTS]
