"""Run a kernel probe under Oclgrind, for races, stray accesses and uninitialised values."""

import glob
import os
import shutil
from dataclasses import replace
from pathlib import Path

from bisector.evidence.pair import CannotError
from bisector.model import Kind
from bisector.probing.prober import Attempt, Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import Limits
from bisector.recipe import Probe
from bisector.storage import remove
from bisector.text import plain

_CHECKS = ("OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES", "OCLGRIND_UNINITIALIZED")
_ICD = "liboclgrind-rt-icd.so"


def oclgrind_library() -> str:
    program = shutil.which("oclgrind")
    top = glob.escape(str(Path(program).resolve().parents[1])) if program else None
    found = [
        path for folder in ("lib*", "lib*/oclgrind") for path in glob.glob(f"{top}/{folder}/{_ICD}")
    ]
    if not found:
        raise CannotError("Oclgrind is not installed")
    return found[0]


def own_faults(probe: Probe, scratch: Path, seconds: float = 300) -> str:
    """Oclgrind's first reports, or nothing. Raises CannotError if it gives no verdict."""
    if probe.spec.kind != "kernel" or probe.spec.compile_only:
        raise CannotError("it checks only a kernel probe that runs")
    log = scratch / "oclgrind.log"
    scratch.mkdir(parents=True, exist_ok=True)
    remove(log)
    env = dict.fromkeys(_CHECKS, "1") | {"OCLGRIND_LOG": str(log), "OCLGRIND_MAX_ERRORS": "3"}
    env["RECIPE_DIR"] = str(probe.directory)
    once = replace(probe, plan={**probe.plan, "runs": 1})
    # The optimiser would remove the very accesses that are looked for.
    attempt = Attempt(
        installed_driver(oclgrind_library(), env, None),
        Limits(seconds, 100_000),
        Path(os.devnull),
        options="-cl-opt-disable",
    )
    run = Prober(once, scratch / "oclgrind", {}).run(attempt)
    reports = plain(log.read_text(errors="replace")).strip() if log.exists() else ""
    if "FATAL ERROR" in reports or not (
        reports or run.symptom.kind in (Kind.PASS, Kind.WRONG_RESULT)
    ):
        raise CannotError(f"Oclgrind cannot run this kernel: {reports[:200] or run.symptom}")
    return reports[:3000]
