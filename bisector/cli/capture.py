"""`bisect-driver capture --run COMMAND --icd BAD --against GOOD --output DIR`."""

from pathlib import Path
from typing import Annotated

import typer

from bisector.cli import flags
from bisector.outputs import watching


@flags.taking(f"run timeout good_if bad_if skip_if {flags.TOLERANCES} as_json")
def capture_command(
    shared: flags.SharedFlags,
    icd: Annotated[str, flags.text("FILE|LIBRARY", "The driver on which it goes wrong.")],
    against: Annotated[str, flags.text("ICD|OPTIONS", "Another driver, or options, that work.")],
    output: Annotated[Path, flags.text("DIR", "A new directory for the probe.")],
    name: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="A program or a script, in place of --run."),
    ] = None,
    device: flags.Device = None,
) -> None:
    """Find the launch of an application that goes wrong, and write it as a probe.

    Example: bisect-driver capture --run 'python3 filter.py' --icd /etc/OpenCL/vendors/rusticl.icd
    --against /etc/OpenCL/vendors/pocl.icd --output captured
    """
    from bisector.capturing import capture, describe_capture

    application = shared.lone_probe(name)
    with watching() as progress:
        result = capture(application, icd, against, output, device=device, progress=progress)
    success = result.status == "found"
    flags.leave(result.to_json(), describe_capture(result), success=success, as_json=shared.as_json)
