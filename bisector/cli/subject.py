"""What `explain`, `reduce`, `report` and `bundle` are about: a recipe, or a probe with --icd."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bisector.cli import flags
from bisector.errors import InputError
from bisector.model import Progress
from bisector.outputs import watching

if TYPE_CHECKING:
    from bisector.evidence.case import Case

Subject = Annotated[
    str | None,
    typer.Argument(metavar="RECIPE|PROBE", help="The bisection's recipe; with --icd, a probe."),
]
Culprit = Annotated[
    str | None, flags.text("REV", "The hunt's finding that blames this commit, and not the latest.")
]
Icds = Annotated[
    list[str] | None,
    flags.text("FILE|LIBRARY", "An installed driver's .icd or library. Several are compared."),
]


@contextmanager
def opened(
    shared: flags.SharedFlags,
    name: str | None,
    icds: list[str] | None,
    against: str | None,
    device: str | None,
    culprit: str | None,
    *,
    running: bool = True,
) -> Iterator[tuple["Case", Progress]]:
    """Open the installed driver that `icds` names, or the recipe's bisection or finding."""
    from bisector.evidence.case import bisected, installed, recalled
    from bisector.hunting.findings import chosen_finding, opened_finding
    from bisector.suites.selection import Selection
    from bisector.testing.driver_comparison import two_sides

    if not icds and (name is None or against or device):
        raise InputError("name a recipe; or a probe, with --icd and perhaps --against")
    if icds and culprit:
        raise InputError("--culprit names a commit, and --icd has no history; keep one")
    given = shared.overrides
    with watching() as progress:
        if icds:
            probe = shared.lone_probe(name or shared.values["probe"])
            probe = probe.selecting(Selection(test=given.test, whole_suite=given.whole_suite))
            icd = icds[0]
            if len(icds) > 1:
                icd, against = two_sides(probe, icds, against, device, shared.options, progress)
            opening = installed(probe, icd, against, device, shared.options, progress)
        elif finding := chosen_finding(name or "", given, shared.options, culprit, progress):
            opening = opened_finding(
                finding, name or "", given, shared.options, progress, running=running
            )
        else:
            recipe, options = recalled(name or "", given, shared.options)
            opening = bisected(recipe, options, progress, running=running)
        with opening as case:
            yield case, progress
