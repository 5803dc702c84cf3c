"""The commands that give evidence: `explain`, `reduce`, `report` and `bundle`.

Each is about a recipe's bisection or finding, or about a probe on the drivers that --icd names.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bisector.cli.flags import JUDGING, Flags, Included, Text, option, taking
from bisector.errors import InputError
from bisector.layout import InWork
from bisector.model import Progress
from bisector.outputs import watching
from bisector.result import RESULT_FORMAT
from bisector.text import counted, duration, plain

if TYPE_CHECKING:
    from bisector.evidence.case import Case

Subject = Annotated[
    Text,
    typer.Argument(metavar="RECIPE|PROBE", help="The bisection's recipe; with --icd, a probe."),
]
Culprit = Annotated[Text, option("REV", "The hunt's finding that blames it, and not the latest.")]

_CHOOSING = "repo work_dir wait good bad variables probe test whole_suite as_json"
_INSTALLED = f"icd against device {JUDGING} repeat budget"
_READING = f"{_CHOOSING} {_INSTALLED}"
_RUNNING = f"{_READING} confidence jobs offline scheduler host"
_PARTS = "revert, hunks, ir, device, workarounds, oclgrind"


@taking(_RUNNING)
def explain(
    flags: Flags,
    subject: Subject = None,
    only: Annotated[Text, option("PARTS", f"Some of: {_PARTS}.")] = None,
    culprit: Culprit = None,
) -> None:
    """After a bisection: revert the culprit, find its guilty hunks, diff the IR, try workarounds.

    Example: bisect-driver explain pocl --repo ~/src/pocl --budget 30m
    """
    from bisector.evidence.explain import PARTS, describe_explanation, explain, explanation_of

    names = (only or _PARTS).replace(",", " ").split()
    if unknown := sorted(set(names) - set(PARTS)):
        raise InputError(f"--only: there is no part {unknown[0]!r}; choose from: {_PARTS}")
    with _opened(flags, subject, culprit) as (case, progress):
        if case.space:
            case.space.recipe.require_secrets()
        explain(case, names, progress)
        explanation = explanation_of(case)
    record = case.result.to_json() | explanation.to_json()
    flags.finish(record, describe_explanation(case, explanation))


@taking(_RUNNING)
def reduce(
    flags: Flags,
    subject: Subject = None,
    output: Annotated[Path | None, option("DIR", "For the kernel and its probe file.")] = None,
    culprit: Culprit = None,
) -> None:
    """Shrink a failing kernel and its sizes with C-Vise. With --budget, give the best so far.

    Example: bisect-driver reduce fails.cl --icd pocl.icd --against -cl-opt-disable --output small
    """
    from bisector.evidence.reduce import reduce

    with _opened(flags, subject, culprit) as (case, _):
        record = reduce(case, output, offline=flags.offline)
    kernel = Path(record.directory, "kernel.cl")
    lines = [
        record.source,
        f"From {record.lines_before} lines to {record.lines}, and from "
        f"{counted(record.work_items_before, 'work-item')} to {record.work_items}, with "
        f"{counted(record.tests, 'test')} in {duration(record.seconds)}.",
        *record.notes,
        f"The kernel is {kernel}, and its probe {record.probe}",
    ]
    fields = {"format": RESULT_FORMAT, "kernel": str(kernel), **record.to_json()}
    flags.finish(fields, plain("\n".join(lines)))


@taking(_READING)
def report(
    flags: Flags,
    subject: Subject = None,
    html: Annotated[Path | None, option("FILE", "Write one self-contained page.")] = None,
    markdown: Annotated[Path | None, option("FILE", "Write text for a bug tracker.")] = None,
    culprit: Culprit = None,
) -> None:
    """Report the last bisection, with what explain and reduce found. By default, print Markdown.

    Example: bisect-driver report pocl --repo ~/src/pocl --html report.html
    """
    from bisector.evidence.explain import explain_quickly
    from bisector.evidence.report import Report
    from bisector.outputs.sharing import publish

    with _opened(flags, subject, culprit, running=False) as (case, progress):
        explain_quickly(case, progress)
        report = Report(case)
        if html:
            publish(html, report.html())
        if markdown:
            publish(markdown, report.markdown())
    written = " and ".join(str(path) for path in (markdown, html) if path)
    flags.finish(report.record, f"Wrote {written}" if written else report.markdown())


@taking(_RUNNING)
def bundle(
    flags: Flags,
    output: Annotated[Path, option("FILE.tar.gz", "The archive to write.")],
    subject: Subject = None,
    include: Included = None,
    culprit: Culprit = None,
) -> None:
    """Pack the report, the recipe, the probe and, for a kernel, a C program that shows the fault.

    Example: bisect-driver bundle pocl --repo ~/src/pocl --output bug.tar.gz
    """
    from bisector.evidence.bundle import bundle
    from bisector.evidence.explain import explain_quickly

    with _opened(flags, subject, culprit) as (case, progress):
        explain_quickly(case, progress, of_releases=True)
        written = bundle(case, output, include or ())
    flags.finish(written.to_json(), str(written))


@contextmanager
def _opened(
    flags: Flags, name: str | None, culprit: str | None, *, running: bool = True
) -> Iterator[tuple["Case", Progress]]:
    """Open the installed driver that --icd names, or the recipe's bisection or finding."""
    from bisector.evidence.case import bisected, installed, recipe_as_last_used
    from bisector.hunting.findings import chosen_finding, opened_finding
    from bisector.suites.selection import Selection
    from bisector.testing.driver_comparison import two_sides

    flags, name = _with_what_is_known(flags, name)
    icds, against, device = flags.icd, flags.against, flags.device
    if icds and culprit:
        raise InputError("--culprit names a commit, and --icd has no history; keep one")
    given, options = flags.to_overrides(), flags.to_options()
    with watching() as progress:
        if icds:
            probe = flags.lone_probe(name or flags.probe)
            probe = probe.selecting(Selection(test=given.test, whole_suite=given.whole_suite))
            icd = icds[0]
            if len(icds) > 1:
                icd, against = two_sides(probe, icds, against, device, options, progress)
            opening = installed(probe, icd, against, device, options, progress)
        elif name is None or against or device:
            raise InputError(
                "name a recipe or a --work-dir; or a probe, with --icd and perhaps --against"
            )
        elif finding := chosen_finding(name, given, options, culprit, progress):
            opening = opened_finding(finding, name, given, options, progress, running=running)
        else:
            recipe, options = recipe_as_last_used(name, given, options)
            opening = bisected(recipe, options, progress, running=running)
        with opening as case:
            yield case, progress


def _with_what_is_known(flags: Flags, name: str | None) -> tuple[Flags, str | None]:
    """Fill in a work directory's recipe, or the drivers on which a probe was captured."""
    from bisector.capturing.installed import captured_on
    from bisector.recipe.probe import is_a_probe_file
    from bisector.workspace.ending import read_ending

    if flags.icd:
        return flags, name
    if name and is_a_probe_file(path := Path(name).expanduser()):
        folder = path.absolute() if path.is_dir() else path.absolute().parent
        if on := captured_on(path):
            for variable, value in on.variables.items():
                os.environ.setdefault(variable, value)
            against, device = flags.against or on.against, flags.device or on.device
            return replace(flags, icd=[on.icd], against=against, device=device), name
        if folder.name != InWork.CAPTURED and not flags.work_dir:
            raise InputError(f"{name} is a probe; add --icd with the driver on which it fails")
        flags, name = replace(flags, work_dir=flags.work_dir or folder.parent), None
    if name is None and flags.work_dir and (ending := read_ending(flags.work_dir)):
        name = ending.recipe
    return flags, name
