"""`bisect-driver explain RECIPE`."""

from typing import Annotated

from bisector.cli import flags
from bisector.cli.subject import Culprit, Icds, Subject, opened
from bisector.errors import InputError

_PARTS = "revert, hunks, ir, device, workarounds, oclgrind"


@flags.taking(flags.EVERYTHING)
def explain_command(
    shared: flags.SharedFlags,
    subject: Subject = None,
    only: Annotated[str | None, flags.text("PARTS", f"Some of: {_PARTS}.")] = None,
    culprit: Culprit = None,
    icd: Icds = None,
    against: flags.Against = None,
    device: flags.Device = None,
) -> None:
    """After a bisection: revert the culprit, find its guilty hunks, diff the IR, try workarounds.

    Example: bisect-driver explain pocl --repo ~/src/pocl --budget 30m
    """
    from bisector.evidence.explain import describe_explanation, explain, explanation_json
    from bisector.evidence.parts import Part

    names = (only or _PARTS).replace(",", " ").split()
    if unknown := sorted(set(names) - set(Part)):
        raise InputError(f"--only: there is no part {unknown[0]!r}; choose from: {_PARTS}")
    with opened(shared, subject, icd, against, device, culprit) as (case, progress):
        explain(case, [Part(name) for name in names], progress)
        record = explanation_json(case)
        text = describe_explanation(case)
    flags.leave(record, text, success=True, as_json=shared.as_json)
