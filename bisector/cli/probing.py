"""The commands that try drivers, and search no history: `test`, `shell`, `probe` and `capture`."""

from pathlib import Path
from typing import Annotated

import typer

import bisector
from bisector.cli.flags import (
    JUDGING,
    PATTERNS,
    PROBING,
    SOURCE,
    Flags,
    RecipeName,
    Revision,
    Text,
    Texts,
    option,
    taking,
)
from bisector.errors import InputError
from bisector.outputs import watching
from bisector.outputs.terminal import describe_drivers, describe_outcome


@taking(f"{SOURCE} {PROBING} good test whole_suite repair jobs scheduler wait as_json")
def test(
    flags: Flags,
    recipe: RecipeName,
    revision: Revision,
    patch: Annotated[Path | None, option("FILE", "Probe with and without this patch.")] = None,
    carry: Annotated[
        Texts,
        option("REV", "Build with this later commit's change, or without this earlier one's."),
    ] = None,
) -> None:
    """Make a clean build of one commit, or take it from the store, and probe it afresh.

    Example: bisect-driver test pocl v6.0 --repo ~/src/pocl --probe barriers
    """
    options, loaded = flags.to_options(), flags.recipe(recipe)
    with watching() as progress:
        if patch is None:
            outcome = bisector.test(loaded, revision, options, progress, carry=carry or ())
            record, text = outcome.to_json(), describe_outcome(outcome)
            success = outcome.example.symptom.passed
        else:
            from bisector.hunting.patch_check import check_patch

            check = check_patch(loaded, revision, patch, options, progress, carry or ())
            record, text, success = check.to_json(), str(check), check.passed
    flags.finish(record, text, success=success)


@taking(f"{SOURCE} jobs repair wait")
def shell(flags: Flags, recipe: RecipeName, revision: Revision) -> None:
    """Open $SHELL with that commit's build as the only OpenCL driver.

    Example: bisect-driver shell pocl v6.0 --repo ~/src/pocl
    """
    from bisector.session.shell import shell as open_shell

    loaded = flags.recipe_alone(recipe)
    with watching(live=False) as progress:
        raise typer.Exit(open_shell(loaded, revision, flags.to_options(), progress))


@taking(f"{JUDGING} icd against device repeat as_json")
def probe(
    flags: Flags,
    name: Annotated[
        Text, typer.Argument(metavar="[NAME|FILE]", help="A shipped probe, a file or a kernel.")
    ] = None,
) -> None:
    """Run a probe on the installed driver that --icd names, or on several side by side.

    Example: bisect-driver probe fails.cl --icd /etc/OpenCL/vendors/pocl.icd --against
    -cl-opt-disable
    """
    from bisector.testing.driver_comparison import compare_drivers

    if not flags.icd:
        raise InputError("name a driver with --icd, such as /etc/OpenCL/vendors/pocl.icd")
    loaded, repeat = flags.lone_probe(name), flags.to_options().repeat
    icds, against, device = flags.icd, flags.against, flags.device
    with watching() as progress:
        if len(icds) == 1:
            outcome = bisector.probe(
                loaded, icds[0], against=against, device=device, repeat=repeat, progress=progress
            )
            record, text = outcome.to_json(), describe_outcome(outcome)
            success = outcome.example.symptom.passed
        else:
            compared = compare_drivers(
                loaded, icds, against=against, device=device, repeat=repeat, progress=progress
            )
            record, text = compared.to_json(), describe_drivers(compared.outcomes)
            success = compared.passing == icds
    flags.finish(record, text, success=success)


@taking(f"run {PATTERNS} device budget as_json")
def capture(
    flags: Flags,
    icd: Annotated[str, option("FILE|LIBRARY", "The driver on which it goes wrong.")],
    against: Annotated[str, option("ICD|OPTIONS", "Another driver, or options, that work.")],
    output: Annotated[Path, option("DIR", "A new directory for the probe.")],
    name: Annotated[
        Text, typer.Argument(metavar="[FILE]", help="A program or a script, in place of --run.")
    ] = None,
) -> None:
    """Find the launch of an application that goes wrong, and write it as a probe.

    Example: bisect-driver capture --run 'python3 filter.py' --icd /etc/OpenCL/vendors/rusticl.icd
    --against /etc/OpenCL/vendors/pocl.icd --output captured
    """
    from bisector.capturing import describe_capture

    application, device, budget = flags.lone_probe(name), flags.device, flags.to_options().budget
    with watching() as progress:
        found = bisector.capture(
            application, icd, against, output, device=device, progress=progress, budget=budget
        )
    flags.finish(found.to_json(), describe_capture(found), success=found.status == "found")
