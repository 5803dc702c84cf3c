"""Write a case as Markdown for a bug tracker, and as one self-contained page."""

import os
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, assert_never

from bisector.errors import BisectError
from bisector.evidence.case import Case
from bisector.evidence.drawings import drawings
from bisector.evidence.explain import explanation_json, title
from bisector.evidence.publish import Scrubber
from bisector.model import Status, Symptom
from bisector.outputs.pages import render
from bisector.probing.keys import DRIVER_VARIABLE, inherited
from bisector.text import plain, short

# These keep a report short enough to paste into a bug tracker.
_LOG_BYTES = 6000
_MOST_LISTED = 30


class Report:
    """A case, ready to publish: all of its text has been through the scrubber."""

    def __init__(self, case: Case) -> None:
        self._case = case
        record = _record(case)
        commit_facts = [
            text
            for commit, about in record["commits"].items()
            for text in (commit, *about.values())
        ]
        facts = [*commit_facts, record["good"], record["bad"]]
        self.clean = Scrubber(record["variables"], facts).clean
        self._source_scrubber = Scrubber(os.environ, commit_facts, logs=False)
        self.record: dict[str, Any] = self.clean(record)
        """What `report --json` prints, and what the templates are filled with."""

    def clean_file(self, content: bytes) -> bytes:
        """Clean a recipe or a script. One that holds nothing private keeps its exact bytes."""
        text = os.fsdecode(content)
        cleaned = self._source_scrubber.clean_text(text)
        return content if cleaned == plain(text) else cleaned.encode()

    def markdown(self) -> str:
        return render("report.md", heading=_heading(self._case), **self._template_values())

    def html(self) -> str:
        result = self._case.result
        old, new = result.span.older, result.span.newer
        drawn = drawings(
            self.record["steps"],
            self._commits_in_order(old, new),
            self.record["candidates"],
            chart=self._case.space is not None,
        )
        ends = (self.clean(old), self.clean(new))
        return render("report.html", ends=ends, **drawn, **self._template_values())

    def _template_values(self) -> dict[str, Any]:
        """Add to the record the steps that the ending rests on, and where their output is wrong."""
        edges = [step for step in self.record["steps"] if step["commit"] in self.record["bounds"]]
        edges.sort(key=lambda step: step["verdict"])
        wrong = next((step["wrong"] for step in edges if step["wrong"]), None)
        return self.record | {"most": _MOST_LISTED, "edges": edges, "wrong": wrong}

    def _commits_in_order(self, old: str, new: str) -> list[str]:
        """List the whole range, or only what was tested if the history cannot give the range."""
        if self._case.builds:
            with suppress(BisectError, ValueError):
                return [old, *(line[0] for line in self._case.builds.history.between(old, new))]
        return [step["commit"] for step in self.record["steps"]]


def _heading(case: Case) -> str:
    """Give the Markdown report's heading, for an ending that names no single commit."""
    match case.result.status:
        case Status.FOUND:
            return "Bisected"
        case Status.RANGE:
            return "Bisected to a range"
        case Status.NO_GOOD:
            return "No good commit"
        case Status.NOT_REPRODUCED:
            return "Not reproduced"
        case Status.INCONCLUSIVE:
            return "Inconclusive" if case.space else "A fault in an installed driver"
        case _:
            assert_never(case.result.status)


def _record(case: Case) -> dict[str, Any]:
    """Add what only a report shows to the explanation's JSON."""
    record = explanation_json(case)
    for step in record["steps"]:
        step["said"] = str(Symptom.from_json(step["symptom"]))
        step["log_text"] = read_log(step["log"]) if step["commit"] in record["bounds"] else None
    for other in record["other_failures"]:
        other["said"] = str(Symptom.from_json(other["symptom"]))
    if reduced := record["reduced"]:
        record["reduced"] = {key: value for key, value in reduced.items() if key != "plan"}
    symptom = case.result.symptom
    return record | {
        "said": str(symptom) if symptom else None,
        "headline": title(case),
        "environment": _environment(case),
        "variables": _variables(case),
        "history": case.space is not None,
    }


def read_log(path: str | None, most: int = _LOG_BYTES) -> str | None:
    """Read a log. If it is over `most` bytes, keep whole lines from its start and its end."""
    if not path:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError:
        return None
    if len(content) > most:
        # The end gets two thirds of the room, since a failure is usually there.
        head = content[: most // 3].rpartition(b"\n")[0]
        tail = content[-2 * most // 3 :].partition(b"\n")[2]
        content = head + b"\n[...]\n" + tail
    return content.decode(errors="replace").strip() or None


def _variables(case: Case) -> dict[str, str]:
    """List the variables that the recipe sets, and those of the user's that drivers read."""
    found = {k: v for k, v in inherited(case.probe).items() if DRIVER_VARIABLE.fullmatch(k)}
    if case.space:
        recipe = case.space.recipe
        found |= recipe.variables | recipe.spec.build.env | recipe.spec.driver.env
    return {k: v for k, v in (found | case.probe.spec.env).items() if v and k != "RECIPE_DIR"}


def _environment(case: Case) -> dict[str, str]:
    """Describe the device, the machine, the recipe and the probe."""
    runs = [step.example for step in case.result.steps]
    found = {"Device": ", ".join(dict.fromkeys(run.device for run in runs if run.device))}
    if hosts := {run.host for run in runs if run.host}:
        found["Test host"] = ", ".join(hosts)
    with suppress(OSError):
        found["Built on" if hosts else "System"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    if not hosts:
        found["Kernel"] = f"{platform.release()} {platform.machine()}"
    if case.space:
        found["Recipe"] = case.space.recipe.name
        found["Repository"] = (case.builds or case.space).history.name
    found["Toolchain"] = "; ".join(", ".join(each.versions) for each in case.result.toolchains)
    found["Repairs"] = "; ".join(
        f"{'a revert' if each.reverts else 'part'} of {short(each.source)}, at "
        + " ".join(map(short, each.commits))
        for each in case.result.repairs
    )
    found |= {
        "Probe": case.probe.spec.command or case.probe.name,
        "bisect-driver": version("bisect-driver"),
    }
    return {name: value for name, value in found.items() if value}
