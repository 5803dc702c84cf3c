"""`bisect-driver probe NAME|FILE --icd FILE|LIBRARY...`."""

from typing import Annotated

import typer

import bisector
from bisector.cli import flags
from bisector.outputs import watching


@flags.taking(f"{flags.JUDGING} repeat as_json")
def probe_command(
    shared: flags.SharedFlags,
    icd: Annotated[
        list[str],
        typer.Option(
            metavar="FILE|LIBRARY", help="A driver's .icd file or library. Several are compared."
        ),
    ],
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME|FILE", help="A shipped probe, a probe file or a .cl file."),
    ] = None,
    against: flags.Against = None,
    device: flags.Device = None,
) -> None:
    """Run a probe on an installed driver alone, or on several side by side.

    Example: bisect-driver probe fails.cl --icd /etc/OpenCL/vendors/pocl.icd --against
    -cl-opt-disable
    """
    probe = shared.lone_probe(name)
    repeat = shared.options.repeat
    if len(icd) == 1:
        with watching() as progress:
            outcome = bisector.probe(
                probe, icd[0], against=against, device=device, repeat=repeat, progress=progress
            )
        flags.finish(outcome, as_json=shared.as_json)

    from bisector.outputs.driver_comparison import describe_comparison
    from bisector.testing.driver_comparison import compare_drivers

    with watching() as progress:
        compared = compare_drivers(
            probe, icd, against=against, device=device, repeat=repeat, progress=progress
        )
    text = describe_comparison(compared)
    flags.leave(compared.to_json(), text, success=compared.passing == icd, as_json=shared.as_json)
