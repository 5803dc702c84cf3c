"""How a run is made, as opposed to what the recipe says."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bisector.errors import InputError


@dataclass(frozen=True)
class Options:
    """The flags of the same names."""

    work_dir: Path | None = None
    jobs: int | None = None
    find: Literal["regression", "fix"] = "regression"
    strategy: Literal["search", "git"] = "search"
    confidence: float = 0.995
    repeat: int = 1
    budget: float | None = None
    """Seconds."""
    host: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    offline: bool = False
    any_failure: bool = False
    repair: bool = True
    hint: Sequence[str] = ()
    wait: float | None = None
    """Seconds."""

    @property
    def find_fix(self) -> bool:
        return self.find == "fix"

    @property
    def parallel(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    def __post_init__(self) -> None:
        if not 0.5 <= self.confidence <= 0.99999:
            raise InputError("--confidence: give a number from 0.5 to 0.99999, such as 0.99")
        for name in ("repeat", "jobs", "workers"):
            if (number := getattr(self, name)) is not None and number < 1:
                raise InputError(f"--{name} takes a whole number of 1 or more")
        if self.host is not None and self.host[:1] in ("", "-"):
            raise InputError("--host: give what ssh takes, such as user@gpu-box")


class Clock:
    """The time since it was made, against a budget."""

    def __init__(self, budget: float | None) -> None:
        self._started = time.monotonic()
        self._budget = math.inf if budget is None else budget

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def left(self) -> float:
        return max(self._budget - self.seconds, 0.0)

    @property
    def out_of_time(self) -> bool:
        return not self.left
