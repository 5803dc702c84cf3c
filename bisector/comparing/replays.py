"""What the harness asks of a process that replays many launches, and what that answers."""

from dataclasses import dataclass, field
from typing import TypedDict

from bisector.probe_plan import ProbePlan

LAUNCHES, OUTCOMES = "launches.jsonl", "outcomes.jsonl"


class Request(TypedDict):
    index: int
    plan: ProbePlan
    """It has one launch, whose expected values are those that the application got."""
    untyped: list[str]
    """The arguments whose declared type may not be that of their contents."""
    deadline: float


@dataclass(frozen=True)
class OutputDifference:
    name: str
    category: str
    detail: str
    distance: float


@dataclass(frozen=True)
class Replayed:
    index: int
    differences: list[OutputDifference] = field(default_factory=list)
    varying: list[str] = field(default_factory=list)
    """The outputs that were not the same in a second replay."""
    printed: list[str] = field(default_factory=list)
    error: str | None = None
