"""Gather the IR that a driver dumped during a run."""

from pathlib import Path

from bisector.probing.isolation import Driver
from bisector.process import Finished, Limits, run_process
from bisector.recipe.schema import IrSpec

_CONVERT_LIMITS = Limits(120, 20_000_000)
"""Seconds and bytes of output, both ample for disassembling one program."""
_LONGEST_ERROR = 300


def collect(spec: IrSpec, run: Finished, scratch: Path, driver: Driver) -> str:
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
