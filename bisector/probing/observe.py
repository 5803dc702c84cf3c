"""Turn a finished process and its symptom into an observation."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

from bisector.model import Kind, Observation, Symptom
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver, Loaded
from bisector.process import Finished, Limits, run_process
from bisector.recipe.schema import IrSpec
from bisector.storage import require_room, stamps
from bisector.text import plain

_CONVERT_LIMITS = Limits(120, 20_000_000)
"""Seconds and bytes of output, both ample for disassembling one program."""
_LONGEST_ERROR = 300


def observe(
    attempt: Attempt, run: Finished, symptom: Symptom, loaded: Loaded, scratch: Path
) -> Observation:
    """Make the observation. Raises SetupError if a full disk spoilt the run."""
    if not symptom.passed:
        # A symptom that the probe declares may well be a message about a full disk.
        said = "" if symptom.declared else f"{run.output}\n{symptom.detail}"
        require_room([scratch, Path(gettempdir())], said)
    if loaded.foreign:
        how = "beside" if loaded.ours else "in place of"
        detail = f"the probe loaded another driver {how} this one: {', '.join(loaded.foreign)}"
        symptom = Symptom(Kind.CANNOT_TELL, detail, message="another driver")
    backtrace = run.hang.backtrace if run.hang else None
    if backtrace:
        with attempt.log.open("a", encoding="utf-8") as log:
            print(f"\n{backtrace}", file=log)
    return Observation(
        replace(symptom, detail=plain(symptom.detail)),
        run.seconds,
        time=time.time(),
        log=str(attempt.log),
        library=str(attempt.driver.library) if loaded.ours else None,
        backtrace=backtrace,
        facts={"ir": _ir(attempt.dump, run, scratch, attempt.driver)} if attempt.dump else {},
        loaded=_system_libraries(loaded, work=scratch.parent) if attempt.unattended else {},
    )


def _system_libraries(loaded: Loaded, work: Path) -> dict[str, str]:
    """Return the size and time of each loaded library that is not in the work directory."""
    paths = sorted(path for path in loaded.everything if not path.startswith(str(work)))
    return {path: f"{size} {changed}" for path, size, changed in stamps(paths)}


def _ir(spec: IrSpec, run: Finished, scratch: Path, driver: Driver) -> str:
    """Join the dumped files in the order of their writing, since their names are often hashes."""
    if spec.files is None:
        return run.output
    pattern = spec.files.replace("$OUTPUT_DIR", "output").replace("$XDG_CACHE_HOME", "cache/*")
    files = filter(Path.is_file, scratch.glob(pattern.lstrip("/")))
    texts = []
    for file in sorted(files, key=lambda path: (path.stat().st_mtime_ns, path)):
        shell = ["/bin/sh", "-c", spec.convert or 'cat "$1"', "sh", str(file)]
        env = {**driver.system.environ, **driver.env}
        argv, outer = driver.system.command(shell, env, scratch, scratch)
        log = scratch / "convert"
        done = run_process(argv, cwd=scratch, env=outer, log=log, limits=_CONVERT_LIMITS)
        if done.status == 0:
            texts.append(done.stdout)
        else:
            texts.append(f"`convert` failed: {done.stderr[-_LONGEST_ERROR:]}")
    return "\n".join(texts)
