"""Lay points out for the pages' one kind of chart."""

from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT, LEFT, MARGIN = 900, 150, 64, 14

Mark = tuple[float, float, str, str]
"""Across, up, a class of the style sheet, and a tooltip."""


@dataclass(frozen=True)
class Plot:
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    """The height and the label of each line across."""


def plot(marks: Sequence[Mark], first: float, last: float, reference: float | None = None) -> Plot:
    """`reference` is a value that is to be in sight."""
    values = [mark[1] for mark in marks] + ([] if reference is None else [reference])
    low, high = min(values), max(values)
    spare = (high - low) * 0.08 or abs(high) * 0.05 or 1.0

    def across(value: float) -> float:
        return round(LEFT + (WIDTH - LEFT - MARGIN) * (value - first) / (last - first or 1), 1)

    def up(value: float) -> float:
        return round(HEIGHT * (high + spare - value) / (high - low + 2 * spare), 1)

    levels = dict.fromkeys([*values[len(marks) :], low, high])
    ticks: list[tuple[float, str]] = []
    for value in levels:
        ticks += [(up(value), f"{value:.4g}")] * all(abs(up(value) - y) > 12 for y, _ in ticks)
    return Plot([(across(x), up(y), kind, tip) for x, y, kind, tip in marks], ticks)
