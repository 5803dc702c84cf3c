"""`bisect-driver probe NAME|FILE --icd FILE|LIBRARY`."""

from typing import Annotated

import typer

import bisector
from bisector.cli import flags
from bisector.report import watching


def probe_command(
    icd: Annotated[
        str, typer.Option(metavar="FILE|LIBRARY", help="The driver's .icd file or its library.")
    ],
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME|FILE", help="A shipped probe, a probe file or a .cl file."),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="ICD|OPTIONS", help="Compare with another driver, or other options."),
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Part of the device's name.")
    ] = None,
    run: flags.Run = None,
    timeout: flags.Timeout = None,
    good_if: flags.GoodIf = None,
    bad_if: flags.BadIf = None,
    skip_if: flags.SkipIf = None,
    repeat: flags.Repeat = 1,
    as_json: flags.Json = False,
) -> None:
    """Run a probe on one installed driver, and on no other.

    Example: bisect-driver probe fails.cl --icd /etc/OpenCL/vendors/pocl.icd --against
    -cl-opt-disable
    """
    if (name is None) == (run is None):
        raise bisector.InputError("give either a probe's name or file, or --run COMMAND")
    keys = bisector.Overrides(
        timeout=timeout, good_if=good_if, bad_if=bad_if, skip_if=skip_if
    ).probe_keys
    probe = (
        bisector.typed_probe(run or "", keys) if name is None else bisector.load_probe(name, keys)
    )
    with watching() as progress:
        outcome = bisector.probe(
            probe, icd, against=against, device=device, repeat=repeat, progress=progress
        )
    flags.finish(outcome, as_json=as_json)
