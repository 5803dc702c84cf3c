"""`bisect-driver test RECIPE REV`."""

from pathlib import Path
from typing import Annotated

import bisector
from bisector.cli import flags
from bisector.outputs import watching
from bisector.outputs.terminal import describe_patch


@flags.taking(flags.EVERYTHING, but="find strategy confidence budget hint any_failure")
def test_command(
    shared: flags.SharedFlags,
    recipe: flags.RecipeName,
    revision: flags.Revision,
    patch: Annotated[Path | None, flags.text("FILE", "Probe with and without this patch.")] = None,
) -> None:
    """Build one commit, or take it from the store, and probe it afresh.

    Example: bisect-driver test pocl v6.0 --repo ~/src/pocl --probe barriers
    """
    options, loaded = shared.options, shared.recipe(recipe)
    if patch is None:
        with watching() as progress:
            outcome = bisector.test(loaded, revision, options, progress)
        flags.finish(outcome, as_json=shared.as_json)
    if loaded.probe.is_suite and not loaded.probe.selection.test:
        from bisector.hunting.patch_check import check_patch

        with watching() as progress:
            check = check_patch(loaded, revision, patch, options, progress)
        flags.leave(check.to_json(), str(check), success=check.passed, as_json=shared.as_json)
    from bisector.evidence.patch import test_patch

    with watching() as progress:
        plain, patched = test_patch(loaded, revision, patch, options, progress)
    record = patched.to_json() | {"with_patch": patched.to_json(), "without_patch": plain.to_json()}
    success = patched.example.symptom.passed
    flags.leave(record, describe_patch(plain, patched), success=success, as_json=shared.as_json)
