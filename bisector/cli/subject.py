"""What `explain`, `reduce`, `report` and `bundle` are about: a recipe, or a probe with --icd."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from bisector.cli import flags
from bisector.errors import InputError
from bisector.model import Progress
from bisector.report import watching

if TYPE_CHECKING:
    from bisector.evidence.case import Case

Subject = Annotated[
    str | None,
    typer.Argument(metavar="RECIPE|PROBE", help="The bisection's recipe; with --icd, a probe."),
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
    *,
    running: bool = True,
) -> Iterator[tuple["Case", Progress]]:
    """Open the installed driver that `icds` names, or else the recipe's last bisection."""
    from bisector.evidence.case import bisected, installed, recalled
    from bisector.session.side_by_side import two_sides

    if not icds and (name is None or against or device):
        raise InputError("name a recipe; or a probe, with --icd and perhaps --against")
    with watching() as progress:
        if icds:
            probe = shared.lone_probe(name or shared.values["probe"])
            icd = icds[0]
            if len(icds) > 1:
                icd, against = two_sides(probe, icds, against, device, shared.options, progress)
            opening = installed(probe, icd, against, device, shared.options, progress)
        else:
            recipe, options = recalled(name or "", shared.overrides, shared.options)
            opening = bisected(recipe, options, progress, running=running)
        with opening as case:
            yield case, progress
