"""What one search is asked. Nothing here changes; a variation is a new question."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from bisector.model import Observation
from bisector.span import Span

Classifier = Callable[[Observation], Observation]
"""Restates a run for the search, as when one test of a suite is to be the symptom."""


class GoodEnd(Enum):
    """How far the good end is believed before it is tested."""

    TRUSTED = auto()
    """It is known to work, so a missing device or tool there is a fault of the set-up."""
    UNPROVEN = auto()
    """It may well fail, and that is then the answer."""
    GUESSED = auto()
    """It may well fail, and then there are older commits to try."""


@dataclass(frozen=True)
class Question:
    """Which commit between two ends changed how the probe ends?"""

    span: Span
    good_end: GoodEnd = GoodEnd.TRUSTED
    classify: Classifier | None = None
    parents: tuple[str, ...] = ()
    """If given, the newer end is only compared with these, and nothing between is searched."""
    likely: tuple[str, ...] = ()
    """Commits to try first, such as the culprits of other probes."""
    follows_old_marks: bool = True
    """Whether marks that were made for another probe or range stand in for runs."""
