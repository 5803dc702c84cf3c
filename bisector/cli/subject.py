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


@contextmanager
def opened(
    shared: flags.SharedFlags,
    name: str | None,
    icd: str | None,
    against: str | None,
    device: str | None,
    *,
    running: bool = True,
) -> Iterator[tuple["Case", Progress]]:
    from bisector.evidence.case import bisected, installed, recalled

    if icd is None and (name is None or against or device):
        raise InputError("name a recipe; or a probe, with --icd and perhaps --against")
    with watching() as progress:
        if icd is not None:
            probe = shared.lone_probe(name or shared.values["probe"])
            case = installed(probe, icd, against, device, shared.options, progress)
        else:
            recipe, options = recalled(name or "", shared.overrides, shared.options)
            case = bisected(recipe, options, progress, running=running)
        with case as subject:
            yield subject, progress
