"""Find each part of the explanation, or the reason why it cannot be found."""

from collections.abc import Collection
from typing import Any, assert_never

from bisector.errors import CannotError, InputError
from bisector.evidence.case import Case
from bisector.evidence.chosen_inputs import probe_with_its_inputs
from bisector.evidence.culprit import guilty_hunks, reverts
from bisector.evidence.differences import device_diff, ir_diffs
from bisector.evidence.oclgrind import own_faults
from bisector.evidence.parts import Explanation, OclgrindCheck, Part, PartContent, StoredPart
from bisector.evidence.workarounds import workarounds
from bisector.model import Event, Progress
from bisector.outputs.pages import render
from bisector.outputs.terminal import headline

_OCLGRIND_SECONDS = 300
"""Oclgrind interprets the kernel, so a large one could otherwise use up the whole budget."""
_NEED_NO_HISTORY = (Part.OCLGRIND, Part.DEVICE, Part.WORKAROUNDS)


def explain(case: Case, wanted: Collection[Part], progress: Progress) -> None:
    """Find the wanted parts, and store each one as soon as it is found.

    A part that cannot run this time keeps its earlier result, if it has one.
    """
    for part in Part:
        if part not in wanted:
            continue
        progress(Event("doing", f"explaining: {part}"))
        try:
            case.keep({part: StoredPart(found=_find(case, part), why_not=None)})
        except (CannotError, InputError) as error:
            earlier: StoredPart | None = case.kept().get(part)
            if not earlier or not earlier["found"]:
                case.keep({part: StoredPart(found=None, why_not=str(error))})


def explain_quickly(case: Case, progress: Progress) -> None:
    """Find the missing parts for installed drivers, where nothing has to be built.

    A report on installed drivers is then complete without a run of `explain`.
    """
    if case.space is None:
        stored = case.kept()
        explain(case, [part for part in _NEED_NO_HISTORY if part not in stored], progress)


def _find(case: Case, part: Part) -> PartContent:
    match part:
        case Part.OCLGRIND:
            return _check_with_oclgrind(case)
        case Part.DEVICE:
            return device_diff(case.pair)
        case Part.WORKAROUNDS:
            return workarounds(case.pair)
        case Part.IR:
            return ir_diffs(case.pair)
        case Part.REVERT:
            return reverts(case)
        case Part.HUNKS:
            return guilty_hunks(case)
        case _:
            assert_never(part)


def _check_with_oclgrind(case: Case) -> OclgrindCheck:
    pair = case.pair
    pair.check_time()
    seconds = min(pair.clock.left, _OCLGRIND_SECONDS)
    return OclgrindCheck(reports=own_faults(probe_with_its_inputs(pair), pair.scratch, seconds))


def explanation_json(case: Case) -> dict[str, Any]:
    """Give the result's JSON, together with every part that has been looked for."""
    return case.result.to_json() | Explanation.from_stored(case.kept()).to_json()


def describe_explanation(case: Case) -> str:
    """Give the explanation as text for the terminal."""
    return render("explanation.txt", headline=title(case), **explanation_json(case)).strip()


def title(case: Case) -> list[str]:
    """Give the lines that open an explanation or a report."""
    if case.space:
        return headline(case.result)
    reason = case.result.reason or ""
    return [f"{reason[:1].upper()}{reason[1:]}."]
