"""How a run is made, as opposed to what the recipe says."""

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

    def __post_init__(self) -> None:
        if not 0.5 <= self.confidence <= 0.99999:
            raise InputError("--confidence: give a number from 0.5 to 0.99999, such as 0.99")
        if self.repeat < 1 or (self.jobs is not None and self.jobs < 1):
            raise InputError("--repeat and --jobs take a whole number of 1 or more")
