"""Gather each part of the explanation, or the reason why it cannot be had."""

from collections.abc import Callable, Collection
from typing import Any

from bisector.errors import InputError
from bisector.evidence.case import Case
from bisector.evidence.culprit import guilty_hunks, reverts
from bisector.evidence.differences import device_diff, ir_diffs
from bisector.evidence.oclgrind import own_faults
from bisector.evidence.pair import CannotError
from bisector.evidence.workarounds import workarounds
from bisector.model import Event, Progress
from bisector.report.pages import render
from bisector.report.terminal import headline


def _whose_fault(case: Case) -> dict[str, str]:
    pair = case.pair
    pair.check_time()
    return {"reports": own_faults(case.probe, pair.scratch, min(pair.clock.left, 300))}


# Those that need no build go first, so that a small budget still buys them.
PARTS: dict[str, Callable[[Case], Any]] = {
    "oclgrind": _whose_fault,
    "device": lambda case: device_diff(case.pair),
    "workarounds": lambda case: workarounds(case.pair),
    "ir": lambda case: ir_diffs(case.pair),
    "revert": reverts,
    "hunks": guilty_hunks,
}


def explain(case: Case, names: Collection[str], progress: Progress) -> None:
    """Each part is kept as soon as it is there. One that cannot be had keeps what it had before."""
    for name in filter(names.__contains__, PARTS):
        progress(Event("doing", f"explaining: {name}"))
        try:
            case.keep({name: {"found": PARTS[name](case), "why_not": None}})
        except (CannotError, InputError) as error:
            if not (case.kept().get(name) or {}).get("found"):
                case.keep({name: {"found": None, "why_not": str(error)}})


def explain_quickly(case: Case, progress: Progress) -> None:
    """With no history nothing has to be built, so a report need not wait for `explain`."""
    if case.space is None:
        explain(case, {"oclgrind", "device", "workarounds"} - case.kept().keys(), progress)


def explanation(case: Case) -> dict[str, Any]:
    """The result's JSON, with every part that has been looked for."""
    kept = case.kept()
    found = {name: kept.get(name, {}).get("found") for name in PARTS}
    hunks, tried = found["hunks"], found["workarounds"] or []
    record = case.result.to_json() | found
    record["hunks"] = (
        [{"file": h["file"], "lines": h["lines"]} for h in hunks["guilty"]] if hunks else []
    )
    record |= {"hunk_search": hunks, "workarounds_tried": tried, "reduced": kept.get("reduced")}
    record["workarounds"] = [each["name"] for each in tried if each["cures"]]
    record["not_run"] = {k: kept[k]["why_not"] for k in PARTS if kept.get(k, {}).get("why_not")}
    return record


def describe_explanation(case: Case) -> str:
    return render("explanation.txt", headline=title(case), **explanation(case)).strip()


def title(case: Case) -> list[str]:
    reason = case.result.reason or ""
    return headline(case.result) if case.space else [f"{reason[:1].upper()}{reason[1:]}."]
