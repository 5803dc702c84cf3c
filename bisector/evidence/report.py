"""A case as Markdown for a bug tracker, and as one self-contained page."""

import os
import platform
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bisector.errors import BisectError
from bisector.evidence.case import Case
from bisector.evidence.explain import explanation, title
from bisector.evidence.publish import scrubber
from bisector.model import Symptom
from bisector.probing.keys import DRIVER_VARIABLE, inherited
from bisector.report.pages import render
from bisector.report.plot import LEFT, MARGIN, WIDTH, plot
from bisector.text import plain

_LOG_BYTES, _MOST_CANDIDATES = 6000, 30


class Report:
    """All of its text has been through the scrubber."""

    def __init__(self, case: Case) -> None:
        self._case, record = case, explanation(case)
        variables = _variables(case)
        facts = [text for c, about in record["commits"].items() for text in (c, *about.values())]
        self.clean: Callable[[Any], Any] = scrubber(
            variables, [*facts, record["good"], record["bad"]]
        )
        self._clean_source = scrubber(os.environ, facts, logs=False)
        for step in record["steps"]:
            step["said"], step["log_text"] = str(Symptom.from_json(step["symptom"])), None
            if step["commit"] in record["bounds"]:
                step["log_text"] = read_log(step["log"])
        for other in record["other_failures"]:
            other["said"] = str(Symptom.from_json(other["symptom"]))
        record |= {
            "said": case.result.symptom and str(case.result.symptom),
            "headline": title(case),
        }
        record |= {
            "environment": _environment(case),
            "variables": variables,
            "history": bool(case.space),
        }
        if reduced := record["reduced"]:
            record["reduced"] = {k: v for k, v in reduced.items() if k != "plan"}
        self.record: dict[str, Any] = self.clean(record)

    def clean_file(self, content: bytes) -> bytes:
        """A recipe or a script keeps its bytes unless it holds a password or the home path."""
        text = os.fsdecode(content)
        cleaned = self._clean_source(text)
        return content if cleaned == plain(text) else cleaned.encode()

    def markdown(self) -> str:
        return render("report.md", most=_MOST_CANDIDATES, **self.record, **self._edges())

    def html(self) -> str:
        return render(
            "report.html", most=_MOST_CANDIDATES, **self.record, **self._edges(), **self._drawings()
        )

    def _edges(self) -> dict[str, Any]:
        steps = self.record["steps"]
        edges = sorted(
            (s for s in steps if s["commit"] in self.record["bounds"]), key=lambda s: s["verdict"]
        )
        return {"edges": edges, "wrong": next((s["wrong"] for s in edges if s["wrong"]), None)}

    def _drawings(self) -> dict[str, Any]:
        result, steps = self._case.result, self.record["steps"]
        old, new = (result.bad, result.good) if result.find == "fix" else (result.good, result.bad)
        order = [step["commit"] for step in steps]
        if self._case.space:
            with suppress(BisectError, ValueError):
                order = [old, *(line[0] for line in self._case.space.history.between(old, new))]
        place = {commit: n for n, commit in enumerate(order)}
        last = max(len(order) - 1, 1)

        def across(commit: str) -> float:
            return round(LEFT + (WIDTH - LEFT - MARGIN) * place.get(commit, 0) / last, 1)

        timed = [step for step in steps if step["metric"] is not None]
        marks = [
            (
                place.get(s["commit"], 0),
                s["metric"] if timed else 100 * s["failures"] / s["runs"],
                s["verdict"],
                f"{s['commit'][:12]}: {s['metric'] if timed else s['failures']} ({s['runs']} runs)",
            )
            for s in timed or steps
            if s["verdict"] != "skip"
        ]
        spots = [across(commit) for commit in self.record["candidates"]]
        return {
            "size": len(order) - 1,
            "placed": [
                (across(s["commit"]), s)
                for s in sorted(steps, key=lambda s: place.get(s["commit"], 0))
            ],
            "span": (min(spots), max(spots)) if spots else None,
            "ends": (self.clean(old), self.clean(new)),
            "plotted": "The metric" if timed else "Runs that showed the symptom, in per cent",
            "plot": plot(marks, 0, last) if marks and self._case.space else None,
        }


def read_log(path: str | None, most: int = _LOG_BYTES) -> str | None:
    """Its head and its tail."""
    try:
        content = Path(path or "").read_bytes()
    except OSError:
        return None
    if len(content) > most:
        head, tail = (
            content[: most // 3].rpartition(b"\n")[0],
            content[-2 * most // 3 :].partition(b"\n")[2],
        )
        content = head + b"\n[...]\n" + tail
    return content.decode(errors="replace").strip() or None


def _variables(case: Case) -> dict[str, str]:
    """Those that the recipe sets, and those of the user's that drivers read."""
    found = {k: v for k, v in inherited(case.probe).items() if DRIVER_VARIABLE.fullmatch(k)}
    if case.space:
        recipe = case.space.recipe
        found |= recipe.variables | recipe.spec.build.env | recipe.spec.driver.env
    return {k: v for k, v in (found | case.probe.spec.env).items() if v and k != "RECIPE_DIR"}


def _environment(case: Case) -> dict[str, str]:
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
        found["Repository"] = case.space.history.name
    found |= {
        "Probe": case.probe.spec.command or case.probe.name,
        "bisect-driver": version("bisect-driver"),
    }
    return {name: value for name, value in found.items() if value}
