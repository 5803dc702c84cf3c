"""`bisect-driver probe NAME|FILE --icd FILE|LIBRARY`."""

from typing import Annotated

import typer

import bisector
from bisector.cli import flags
from bisector.report import watching


@flags.taking(f"{flags.JUDGING} repeat as_json")
def probe_command(
    shared: flags.SharedFlags,
    icd: Annotated[
        str, typer.Option(metavar="FILE|LIBRARY", help="The driver's .icd file or its library.")
    ],
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME|FILE", help="A shipped probe, a probe file or a .cl file."),
    ] = None,
    against: flags.Against = None,
    device: flags.Device = None,
) -> None:
    """Run a probe on one installed driver, and on no other.

    Example: bisect-driver probe fails.cl --icd /etc/OpenCL/vendors/pocl.icd --against
    -cl-opt-disable
    """
    probe = shared.lone_probe(name)
    repeat = shared.options.repeat
    with watching() as progress:
        outcome = bisector.probe(
            probe, icd, against=against, device=device, repeat=repeat, progress=progress
        )
    flags.finish(outcome, as_json=shared.as_json)
