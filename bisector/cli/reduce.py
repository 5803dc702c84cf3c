"""`bisect-driver reduce RECIPE`."""

from pathlib import Path
from typing import Annotated

from bisector.cli import flags
from bisector.cli.subject import Culprit, Icds, Subject, opened
from bisector.result import RESULT_FORMAT
from bisector.text import counted, duration, plain


@flags.taking(flags.EVERYTHING)
def reduce_command(
    shared: flags.SharedFlags,
    subject: Subject = None,
    output: Annotated[Path | None, flags.text("DIR", "For the kernel and its probe file.")] = None,
    culprit: Culprit = None,
    icd: Icds = None,
    against: flags.Against = None,
    device: flags.Device = None,
) -> None:
    """Shrink a failing kernel and its sizes with C-Vise. With --budget, give the best so far.

    Example: bisect-driver reduce fails.cl --icd pocl.icd --against -cl-opt-disable --output small
    """
    from bisector.evidence.reduce import reduce

    with opened(shared, subject, icd, against, device, culprit) as (case, _):
        record = reduce(case, output)
    kernel = Path(record["directory"], "kernel.cl")
    lines = [
        kernel.read_text(encoding="utf-8", errors="replace"),
        f"From {record['lines_before']} lines to {record['lines']}, and from "
        f"{counted(record['work_items_before'], 'work-item')} to {record['work_items']}, with "
        f"{counted(record['tests'], 'test')} in {duration(record['seconds'])}.",
        *record["notes"],
        f"The kernel is {kernel}, and its probe {record['probe']}",
    ]
    fields = {"format": RESULT_FORMAT, "kernel": str(kernel), **record}
    flags.leave(fields, plain("\n".join(lines)), success=True, as_json=shared.as_json)
