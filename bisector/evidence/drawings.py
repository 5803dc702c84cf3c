"""Lay out the HTML report's two drawings: the range of commits, and the chart of their runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from bisector.outputs.plot import LEFT, MARGIN, WIDTH, Mark, plot

StepJson = Mapping[str, Any]


def drawings(
    steps: Sequence[StepJson], order: Sequence[str], candidates: Sequence[str], *, chart: bool
) -> dict[str, object]:
    """Give the values that report.html draws. `order` has the range's commits, oldest first."""
    positions = {commit: position for position, commit in enumerate(order)}
    last = max(len(order) - 1, 1)

    def position_of(step: StepJson) -> int:
        return positions.get(step["commit"], 0)

    def x_of(commit: str) -> float:
        return round(LEFT + (WIDTH - LEFT - MARGIN) * positions.get(commit, 0) / last, 1)

    measured = [step for step in steps if step["metric"] is not None]
    if measured:
        label = "The metric"
        charted: Sequence[StepJson] = measured
    else:
        label = "Runs that showed the symptom, in per cent"
        charted = steps
    marks = [_mark(step, position_of(step)) for step in charted if step["verdict"] != "skip"]
    candidate_xs = [x_of(commit) for commit in candidates]
    return {
        "size": len(order) - 1,
        "placed": [(x_of(step["commit"]), step) for step in sorted(steps, key=position_of)],
        "span": (min(candidate_xs), max(candidate_xs)) if candidate_xs else None,
        "plotted": label,
        "plot": plot(marks, 0, last) if marks and chart else None,
    }


def _mark(step: StepJson, position: int) -> Mark:
    """Place a step at its metric, or at its share of failed runs if it has no metric."""
    if step["metric"] is not None:
        height = step["metric"]
        shown = step["metric"]
    else:
        height = 100 * step["failures"] / step["runs"]
        shown = step["failures"]
    tooltip = f"{step['commit'][:12]}: {shown} ({step['runs']} runs)"
    return position, height, step["verdict"], tooltip
