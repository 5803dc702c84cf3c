"""What is gathered while a night goes on, and is not stored in the database."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bisector.hunting.outcome import PASS, outcome_of, summarise, symptom_of
from bisector.hunting.records import TipOutcome
from bisector.hunting.track import Track
from bisector.model import Observation


@dataclass
class NightLog:
    """The outcomes, metrics and remarks of the night so far."""

    tip: str
    outcomes: list[TipOutcome] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    culprits: list[str] = field(default_factory=list)
    """Later bisections try these first, since one commit often breaks several probes."""

    def add_outcome(
        self, track: Track, outcomes: Collection[str], runs: Sequence[Observation]
    ) -> None:
        """Note how the track did at the tip, and quote a run that failed if there is one."""
        failures = [run for run in runs if outcome_of(run, track.test) not in (PASS, None)]
        run = failures[0] if failures else runs[0]
        summary = "flaky" if len(track.seen) > 1 else summarise(outcomes)
        if track.test:
            outcome = TipOutcome(track.probe, track.test, summary, symptom_of(run, track.test), 0.0)
        else:
            symptom = run.symptom if summary == "skip" else symptom_of(run, "")
            outcome = TipOutcome(track.probe, None, summary, symptom, run.seconds)
        self.outcomes.append(outcome)
