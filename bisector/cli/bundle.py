"""`bisect-driver bundle RECIPE --output FILE.tar.gz`."""

from pathlib import Path
from typing import Annotated

from bisector.cli import flags
from bisector.cli.subject import Culprit, Icds, Subject, opened
from bisector.result import RESULT_FORMAT
from bisector.text import plain


@flags.taking(flags.EVERYTHING)
def bundle_command(
    shared: flags.SharedFlags,
    output: Annotated[Path, flags.text("FILE.tar.gz", "The archive to write.")],
    subject: Subject = None,
    culprit: Culprit = None,
    icd: Icds = None,
    against: flags.Against = None,
    device: flags.Device = None,
) -> None:
    """Pack the report, the recipe, the probe and, for a kernel, a C program that shows the fault.

    Example: bisect-driver bundle pocl --repo ~/src/pocl --output bug.tar.gz
    """
    from bisector.evidence.bundle import bundle
    from bisector.evidence.explain import explain_quickly

    with opened(shared, subject, icd, against, device, culprit) as (case, progress):
        explain_quickly(case, progress)
        notes = bundle(case, output)
    record = {"format": RESULT_FORMAT, "bundle": str(output), "notes": notes}
    text = plain("\n".join([f"Wrote {output}", *notes]))
    flags.leave(record, text, success=True, as_json=shared.as_json)
