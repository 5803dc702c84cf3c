"""The hunt's page: probes by nights, the metrics, and the open and fixed regressions."""

import time
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from bisector.hunting.news import grouped, name_of
from bisector.hunting.state import Finding, State
from bisector.model import Symptom
from bisector.report.pages import render
from bisector.report.plot import Plot, plot

_NIGHTS, _MOST_CLOSED, _MOST_PLOTS = 730, 200, 100
_ORDER = ["fail", "slow", "missing", "flaky", "skip", "pass"]


def dashboard(state: State, name: str) -> str:
    """Rows that need a look come first. Each is one path for each outcome, so the page is light."""
    nights = state.nights(_NIGHTS)
    first = nights[0][0]
    dates = {n: time.strftime("%Y-%m-%d", time.localtime(when)) for n, when, _, _ in nights}
    rows: list[dict[str, Any]] = []
    plots: list[tuple[str, Plot]] = []
    for probe, test, cells in state.rows(first):
        label = name_of({"probe": probe, "test": test})
        rows.append({"name": label, "latest": cells[-1][1], "paths": _paths(cells, first)})
        points = [(night, ratio) for night, _, ratio in cells if ratio is not None]
        if points and len(plots) < _MOST_PLOTS:
            marks = [(n, ratio, "line", f"night {n}: {ratio:.3f}") for n, ratio in points]
            plots.append((label, plot(marks, first, nights[-1][0], reference=1.0)))
    rows.sort(key=lambda row: (_ORDER.index(row["latest"]), len(row["paths"]) == 1))
    findings = state.findings()
    faults = [f for f in findings if f.kind in ("regression", "slowdown", "broken")]
    return render(
        "dashboard.html",
        name=name,
        nights=[(n, dates[n], tip, status) for n, _, tip, status in nights],
        rows=rows,
        plots=plots,
        outcomes=_ORDER,
        open=_entries([f for f in faults if f.closed is None], findings),
        fixed=_entries([f for f in faults if f.closed is not None][-_MOST_CLOSED:], findings),
        machine=[
            (
                f.night,
                name_of(f.record),
                Symptom.from_json(f.record["symptom"]),
                f.record["changed"],
            )
            for f in findings
            if f.kind == "machine" and f.closed is None
        ][-_MOST_CLOSED:],
    )


def _paths(cells: Sequence[tuple[int, str, float | None]], first: int) -> dict[str, str]:
    paths: dict[str, str] = {}
    for (outcome, _), run in groupby(
        enumerate(cells), lambda item: (item[1][1], item[1][0] - item[0])
    ):
        nights = [cell[0] for _, cell in run]
        paths[outcome] = paths.get(outcome, "") + f"M{nights[0] - first} 0h{len(nights)}"
    return paths


def _entries(faults: Sequence[Finding], findings: Sequence[Finding]) -> list[dict[str, Any]]:
    fixes = {(name_of(f.record), f.night): f.record for f in findings if f.kind == "fix"}
    records = [f.record | {"night": f.night, "closed": f.closed} for f in reversed(faults)]
    return [
        {
            **group[0],
            "probes": [
                (name_of(r), r["symptom"] and Symptom.from_json(r["symptom"])) for r in group
            ],
            "fix": fixes.get((name_of(group[0]), group[0]["closed"])),
        }
        for group in grouped(records)
    ]
