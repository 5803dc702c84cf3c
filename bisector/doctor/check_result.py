"""What a check says."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class CheckResult:
    """A `problem` stops a bisection. A `warning` makes it slower or tells less."""

    level: Level
    text: str
    tool: str | None = None
    """What to install."""
