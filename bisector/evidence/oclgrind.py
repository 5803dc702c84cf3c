"""Run a kernel probe under Oclgrind, for races, stray accesses and uninitialised values."""

import os
from dataclasses import replace
from pathlib import Path

from bisector.errors import CannotError
from bisector.installed.libraries import oclgrind_library
from bisector.model import Kind
from bisector.probing.prober import Attempt, Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import Limits
from bisector.recipe import Probe
from bisector.storage import remove
from bisector.text import plain

_CHECKS = ("OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES", "OCLGRIND_UNINITIALIZED")
_LOG_BYTES = 100_000
# One fault is reported for every work-item that meets it, so the first few reports are enough.
_MOST_REPORTS = 3
_LONGEST_REPORTS = 3000
_LONGEST_ERROR = 200


def own_faults(probe: Probe, scratch: Path, seconds: float = 300) -> str:
    """Return Oclgrind's first reports, or "" for none. Raises CannotError if it cannot tell."""
    if probe.spec.kind != "kernel" or probe.spec.compile_only:
        raise CannotError("it checks only a kernel probe that runs")
    library = oclgrind_library()
    if library is None:
        raise CannotError("Oclgrind is not installed")
    log = scratch / "oclgrind.log"
    scratch.mkdir(parents=True, exist_ok=True)
    remove(log)
    env = dict.fromkeys(_CHECKS, "1") | {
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
    )
    symptom = Prober(once, scratch / "oclgrind", {}).run(attempt).symptom
    reports = plain(log.read_text(errors="replace")).strip() if log.exists() else ""
    ran_to_the_end = symptom.kind in (Kind.PASS, Kind.WRONG_RESULT)
    if "FATAL ERROR" in reports or not (reports or ran_to_the_end):
        raise CannotError(f"Oclgrind cannot run this kernel: {reports[:_LONGEST_ERROR] or symptom}")
    return reports[:_LONGEST_REPORTS]
