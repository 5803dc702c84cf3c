"""`bisect-driver report RECIPE`."""

from pathlib import Path
from typing import Annotated

from bisector.cli import flags
from bisector.cli.subject import Culprit, Icds, Subject, opened


@flags.taking(flags.EVERYTHING)
def report_command(
    shared: flags.SharedFlags,
    subject: Subject = None,
    html: Annotated[Path | None, flags.text("FILE", "Write one self-contained page.")] = None,
    markdown: Annotated[Path | None, flags.text("FILE", "Write text for a bug tracker.")] = None,
    culprit: Culprit = None,
    icd: Icds = None,
    against: flags.Against = None,
    device: flags.Device = None,
) -> None:
    """Report the last bisection, with what explain and reduce found. By default, print Markdown.

    Example: bisect-driver report pocl --repo ~/src/pocl --html report.html
    """
    from bisector.evidence.explain import explain_quickly
    from bisector.evidence.report import Report
    from bisector.storage import write_whole

    with opened(shared, subject, icd, against, device, culprit, running=False) as (case, progress):
        explain_quickly(case, progress)
        report = Report(case)
        if html:
            write_whole(html, report.html())
        if markdown:
            write_whole(markdown, report.markdown())
    written = " and ".join(str(path) for path in (markdown, html) if path)
    text = f"Wrote {written}" if written else report.markdown()
    flags.leave(report.record, text, success=True, as_json=shared.as_json)
