"""Lay out the points of a chart, for the HTML pages."""

from collections.abc import Sequence
from dataclasses import dataclass

# In the units of the SVG. The templates use the same numbers.
WIDTH = 900
HEIGHT = 150
LEFT = 64
"""The room for the labels, left of the chart."""
MARGIN = 14
_LABEL_HEIGHT = 12
"""A label that is closer than this to another would overlap it."""

_PADDING = 0.08
"""This share of the values' range is left free above and below, so that no point is cut off."""
_PADDING_IF_FLAT = 0.05
"""If all values are equal they have no range, so this share of the value is used."""

Mark = tuple[float, float, str, str]
"""A point: its x, its y, a class of the style sheet, and a tooltip."""


@dataclass(frozen=True)
class Plot:
    """A chart in the coordinates of the SVG."""

    marks: list[Mark]
    ticks: list[tuple[float, str]]
    """The height and the label of each horizontal line."""


def plot(marks: Sequence[Mark], first: float, last: float, reference: float | None = None) -> Plot:
    """Scale the marks to the chart, whose x runs from `first` to `last`.

    `reference` is a value that gets a line of its own, even if no mark is near it.
    """
    references = [] if reference is None else [reference]
    values = [y for _, y, _, _ in marks] + references
    low, high = min(values), max(values)
    if high > low:
        padding = (high - low) * _PADDING
    elif high != 0:
        padding = abs(high) * _PADDING_IF_FLAT
    else:
        padding = 1.0
    x_range = last - first if last != first else 1

    def x_of(value: float) -> float:
        return round(LEFT + (WIDTH - LEFT - MARGIN) * (value - first) / x_range, 1)

    def y_of(value: float) -> float:
        return round(HEIGHT * (high + padding - value) / (high - low + 2 * padding), 1)

    ticks: list[tuple[float, str]] = []
    for value in (*references, low, high):
        if all(abs(y_of(value) - y) > _LABEL_HEIGHT for y, _ in ticks):
            ticks.append((y_of(value), f"{value:.4g}"))
    return Plot([(x_of(x), y_of(y), kind, tip) for x, y, kind, tip in marks], ticks)
