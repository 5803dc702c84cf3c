"""Find each part of the explanation, or the reason why it cannot be found."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

from bisector.errors import CannotError, InputError
from bisector.evidence.case import Case
from bisector.evidence.culprit import guilty_hunks, reverts
from bisector.evidence.differences import device_diff, ir_diffs
from bisector.evidence.oclgrind import own_faults, verdict_on
from bisector.evidence.parts import Explanation, HunkPlace, OclgrindCheck, Tried
from bisector.evidence.workarounds import workarounds
from bisector.model import Event, Progress
from bisector.outputs.pages import render
from bisector.outputs.terminal import headline
from bisector.text import sentence

_OCLGRIND_SECONDS = 300
"""Oclgrind interprets the kernel, so a large one could otherwise use up the whole budget."""
_NEED_NO_HISTORY = ("oclgrind", "device", "workarounds", "ir")


def _check_with_oclgrind(case: Case) -> OclgrindCheck:
    pair = case.pair
    pair.check_time()
    seconds = min(pair.clock.left, _OCLGRIND_SECONDS)
    return own_faults(pair.probe_with_its_inputs(), pair.scratch, seconds)


PARTS: dict[str, Callable[[Case], object]] = {
    "oclgrind": _check_with_oclgrind,
    "device": lambda case: device_diff(case.pair),
    "workarounds": lambda case: workarounds(case.pair),
    "ir": lambda case: ir_diffs(case.pair),
    "revert": reverts,
    "hunks": guilty_hunks,
}
"""What finds each field of `Parts`. Those that need no build come first, for a small budget."""


def explain(case: Case, wanted: Collection[str], progress: Progress) -> None:
    """Find the wanted parts, and store each one as soon as it is found.

    A part that cannot run this time keeps its earlier result, if it has one.
    """
    parts = case.stored_parts()
    for name, find in PARTS.items():
        if name not in wanted:
            continue
        progress(Event("doing", f"explaining: {name}"))
        tried: Any
        try:
            tried = Tried(find(case))
        except (CannotError, InputError) as error:
            if getattr(parts, name).found is not None:
                continue
            tried = Tried(why_not=str(error))
        parts = replace(parts, **{name: tried})
        case.store(parts)


def explain_quickly(case: Case, progress: Progress, *, of_releases: bool = False) -> None:
    """Find the missing parts for installed drivers or releases, where nothing has to be built.

    A report on those is then complete without a run of `explain`.
    """
    if case.space is None or (of_releases and case.space.recipe.spec.source.releases):
        parts = case.stored_parts()
        missing = [name for name in _NEED_NO_HISTORY if getattr(parts, name) == Tried()]
        explain(case, missing, progress)


def explanation_of(case: Case) -> Explanation:
    parts = case.stored_parts()
    tried = parts.workarounds.found or []
    guilty = parts.hunks.found["guilty"] if parts.hunks.found else []
    return Explanation(
        oclgrind=parts.oclgrind.found,
        device=parts.device.found,
        workarounds=[workaround["name"] for workaround in tried if workaround["cures"]],
        workarounds_tried=tried,
        ir=parts.ir.found,
        revert=parts.revert.found,
        hunks=[HunkPlace(file=hunk["file"], lines=hunk["lines"]) for hunk in guilty],
        hunk_search=parts.hunks.found,
        reduced=parts.reduced,
        not_run={name: why for name in PARTS if (why := getattr(parts, name).why_not)},
    )


def describe_explanation(case: Case, explanation: Explanation) -> str:
    """Give the explanation as text for the terminal."""
    return render("explanation.txt", headline=title(case), **shown(explanation)).strip()


def shown(explanation: Explanation) -> dict[str, object]:
    """Give what the templates get. `lead` is the first stage at which the kernel's code differs."""
    check = explanation.oclgrind
    changes = ((stage["stage"], stage.get("own", stage["diff"])) for stage in explanation.ir or ())
    return vars(explanation) | {
        "validity": verdict_on(check) if check and not check["reports"] else None,
        "lead": next((change for change in changes if change[1]), None),
    }


def title(case: Case) -> list[str]:
    """Give the lines that open an explanation or a report."""
    if case.space:
        return headline(case.result)
    reason = case.result.reason or ""
    return [sentence(reason)]
