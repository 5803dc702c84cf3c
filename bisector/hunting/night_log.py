"""What is gathered while a night goes on, and is not stored in the database."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bisector.hunting.outcome import Summary
from bisector.hunting.records import TipOutcome
from bisector.model import Observation


@dataclass
class NightLog:
    """The outcomes, metrics and remarks of the night so far."""

    tip: str
    outcomes: list[dict[str, Any]] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    culprits: list[str] = field(default_factory=list)
    """Later bisections try these first, since one commit often breaks several probes."""

    def add_outcome(
        self, probe: str, test: str, summary: Summary, runs: Sequence[Observation]
    ) -> None:
        """Note how a probe or a test did at the tip."""
        self.outcomes.append(TipOutcome.of(probe, test, summary, runs).to_json())
