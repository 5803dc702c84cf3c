"""The hunt's page: probes by nights, the metrics, and the open and fixed regressions."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from bisector.hunting.database import Cell, HuntDatabase, Row
from bisector.hunting.finding_pages import FindingPages
from bisector.hunting.outcome import Summary
from bisector.hunting.records import by_culprit
from bisector.hunting.track import full_name
from bisector.outputs.pages import render
from bisector.outputs.plot import Plot, plot

# These limits keep the page small enough to open at once, however long the hunt has run.
_MOST_NIGHTS = 730
_MOST_LISTED = 200
_MOST_PLOTS = 100
_GRID_BYTES = 1_500_000
_MARKUP_BYTES = 200
"""What a row of the grid takes besides its name and its paths."""
_MOST_NAMED_IN_A_GROUP = 1000
"""A group of tests that do not pass gets a row for each of them, up to this many."""

_WORST_FIRST: list[Summary] = ["fail", "slow", "missing", "flaky", "skip", "pass"]


@dataclass(frozen=True)
class _GridRow:
    """One probe or test through the nights."""

    name: str
    latest: Summary
    paths: dict[Summary, str]
    """An SVG path for each outcome, which is much lighter than an element for each night."""
    is_group: bool = False


def dashboard(database: HuntDatabase, name: str, pages: FindingPages | None = None) -> str:
    """Render the page. The rows that need a look come first. `pages` supplies its links."""
    nights = database.latest_nights(_MOST_NIGHTS)
    first, last = nights[0].number, nights[-1].number
    rows: list[_GridRow] = []
    plots: list[tuple[str, Plot]] = []
    for row in database.grid(first):
        rows += _grid_rows(row, first)
        points = [
            (cell.night, cell.ratio, "line", f"night {cell.night}: {cell.ratio:.3f}")
            for cell in row.cells
            if cell.ratio is not None
        ]
        if points and len(plots) < _MOST_PLOTS:
            plots.append((row.probe, plot(points, first, last, reference=1.0)))
    rows.sort(key=lambda row: (_WORST_FIRST.index(row.latest), len(row.paths) == 1))
    shown = _rows_that_fit(rows)

    changes, machine = database.news()
    faults = [change for change in reversed(changes) if change.kind != "fix"]
    fixed = [change for change in faults if change.closed is not None]
    return render(
        "dashboard.html",
        name=name,
        nights=[(night.number, _date(night.time), night.tip, night.status) for night in nights],
        rows=shown,
        left_out=len(rows) - len(shown),
        links=pages.links if pages else lambda changes: {},
        forge=pages.forge if pages else lambda project: None,
        plots=plots,
        outcomes=_WORST_FIRST,
        open=by_culprit([change for change in faults if change.is_open]),
        most=_MOST_LISTED,
        fixed=by_culprit(fixed[:_MOST_LISTED]),
        fixes={(fix.name, fix.night): fix.result for fix in changes if fix.kind == "fix"},
        machine=[change for change in machine if change.closed is None][-_MOST_LISTED:],
    )


def _grid_rows(row: Row, first_night: int) -> list[_GridRow]:
    """Give a track's row. Tests that have always passed, or been skipped, share one."""
    latest, paths = row.cells[-1].summary, _paths(row.cells, first_night)
    is_steady_group = latest in ("pass", "skip") and len(row.tests) > 1
    named = [] if is_steady_group else row.tests[:_MOST_NAMED_IN_A_GROUP]
    rows = [_GridRow(full_name(row.probe, test), latest, paths) for test in named]
    if others := len(row.tests) - len(named):
        name = f"{others:,} {'more' if named else 'steady'} tests"
        rows.append(_GridRow(full_name(row.probe, name), latest, paths, is_group=True))
    return rows


def _rows_that_fit(rows: Sequence[_GridRow]) -> list[_GridRow]:
    """Keep the first rows, and every group's, since those stand for most of the tests."""
    shown, size = [], 0
    for row in rows:
        size += _MARKUP_BYTES + 2 * len(row.name) + sum(map(len, row.paths.values()))
        if size <= _GRID_BYTES or row.is_group:
            shown.append(row)
    return shown


def _date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(seconds))


def _paths(cells: Sequence[Cell], first_night: int) -> dict[Summary, str]:
    """Draw one line for each stretch of consecutive nights with the same outcome."""
    stretches = [[cells[0]]]
    for previous, cell in pairwise(cells):
        if cell.summary == previous.summary and cell.night == previous.night + 1:
            stretches[-1].append(cell)
        else:
            stretches.append([cell])
    paths: dict[Summary, str] = {}
    for stretch in stretches:
        start = stretch[0]
        line = f"M{start.night - first_night} 0h{len(stretch)}"
        paths[start.summary] = paths.get(start.summary, "") + line
    return paths
