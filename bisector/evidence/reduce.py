"""The `reduce` command: shrink a kernel probe, and write out and keep the best so far."""

from dataclasses import replace
from pathlib import Path

from bisector.errors import CannotError, InputError
from bisector.evidence.case import Case
from bisector.evidence.cvise import system_with_cvise
from bisector.evidence.parts import Reduction, StoredReduction
from bisector.evidence.probe_file import write_probe_file
from bisector.evidence.reducer import Reducer, count_lines, count_work_items
from bisector.layout import InWork


def reduce(case: Case, output: Path | None, *, offline: bool = False) -> Reduction:
    """Reduce the kernel until it is done or the budget runs out.

    Raises BisectError if it cannot begin.
    """
    probe = case.probe
    if probe.spec.kind != "kernel":
        raise InputError(f"{probe.where}: only a kernel probe can be reduced; give a .cl file")
    earlier = case.stored_parts().reduced
    folder = _output_folder(case, output, earlier)
    try:
        reducer = Reducer(case.pair)
    except CannotError as error:
        raise InputError(f"there is nothing to reduce: {error}") from None
    if earlier:
        reducer.source = earlier.source.encode()
        reducer.plan = earlier.plan
    scratch, progress = case.pair.scratch, case.pair.progress
    try:
        with system_with_cvise(scratch, progress, offline=offline) as system:
            reducer.run(lambda: _save(case, reducer, folder), system)
    except CannotError as error:
        # A probe file holds one launch, and the first of several may be one that passes.
        if len(reducer.plan["cases"]) > 1 or len(reducer.plan["option sets"]) > 1:
            raise InputError(f"it stopped before it had found the failing case: {error}") from None
        reducer.notes.append(f"It stopped early: {error}.")
    return _save(case, reducer, folder)


def _output_folder(case: Case, output: Path | None, earlier: Reduction | None) -> Path:
    """Choose the folder. One that has files must be the default, or that of the earlier run."""
    default = case.directory / InWork.REDUCED
    folder = (output or default).absolute()
    is_ours = folder == default or (earlier is not None and earlier.directory == str(folder))
    if not is_ours and folder.exists() and any(folder.iterdir()):
        raise InputError(f"--output: {folder} is not empty; name a new directory")
    return folder


def _save(case: Case, reducer: Reducer, folder: Path) -> Reduction:
    """Write the best kernel so far into the folder, and keep it in explanation.json."""
    reduction = Reduction(
        lines_before=count_lines(reducer.original_source),
        lines=count_lines(reducer.source),
        tests=reducer.tests,
        notes=reducer.notes,
        work_items_before=count_work_items(case.probe.plan),
        work_items=count_work_items(reducer.plan),
        seconds=case.pair.clock.seconds,
        directory=str(folder),
        probe=str(write_probe_file(case.probe, reducer.plan, reducer.source, folder)),
        source=reducer.source.decode(errors="replace"),
    )
    stored = StoredReduction(**vars(reduction), plan=reducer.plan)
    case.store(replace(case.stored_parts(), reduced=stored))
    return reduction
