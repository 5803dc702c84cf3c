"""The things that a hunt reports. Their JSON is stored and printed, so its keys never change."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from pydantic import model_serializer, model_validator

from bisector.hunting.outcome import PASS, Summary, outcome_of, symptom_of
from bisector.hunting.track import full_name
from bisector.model import Observation, Symptom
from bisector.probing.judge import PASSED
from bisector.recipe import Overrides
from bisector.records import Json, Record
from bisector.result import Result

ChangeKind = Literal["regression", "slowdown", "fix", "broken"]
BUILD = "(build)"
"""The name of the probe that stands for whether a commit builds."""


@dataclass(frozen=True)
class _AboutAProbe(Record):
    probe: str
    test: str | None
    """The test of a suite, or None for the probe as a whole."""

    @property
    def name(self) -> str:
        return full_name(self.probe, self.test)


@dataclass(frozen=True)
class CodeChange(_AboutAProbe):
    """A bisected change. Its JSON is that of its result, with `probe` and `test`."""

    result: Result
    kind: ChangeKind = "regression"
    _: KW_ONLY
    alone: bool = False
    """Whether its test is known to show it without the rest of the suite."""
    night: int = 0
    """The night on which it was found."""
    closed: int | None = None
    """The night on which it went away, or None while it is open."""

    @property
    def is_open(self) -> bool:
        return self.kind != "fix" and self.closed is None

    @model_serializer
    def _flatten(self) -> Json:
        return self.result.to_json() | {"probe": self.probe, "test": self.test}

    @model_validator(mode="before")
    @classmethod
    def _unflatten(cls, fields: Any) -> Any:
        return {**fields, "result": fields}


@dataclass(frozen=True)
class MachineChange(_AboutAProbe):
    """A new outcome that an older commit now shows too, so that no commit is to blame."""

    symptom: Symptom
    commit: str
    """The older commit."""
    changed: tuple[str, ...]
    """The parts of the set-up that differ from the night before."""
    night: int = field(default=0, metadata={"exclude": True})
    closed: int | None = field(default=None, metadata={"exclude": True})


@dataclass(frozen=True)
class TipOutcome(_AboutAProbe):
    """How a probe or a test did at tonight's tip, whether or not that is new."""

    outcome: Summary
    symptom: Symptom
    seconds: float = 0.0

    @classmethod
    def of(
        cls, probe: str, test: str, summary: Summary, runs: Sequence[Observation]
    ) -> "TipOutcome":
        """Describe the runs, by one that failed if there is one."""
        if test and summary == "pass":
            return cls(probe, test, summary, PASSED)
        run = next((run for run in runs if outcome_of(run, test) not in (PASS, None)), runs[0])
        if test:
            return cls(probe, test, summary, symptom_of(run, test))
        symptom = run.symptom if summary == "skip" else symptom_of(run, "")
        return cls(probe, None, summary, symptom, run.seconds)


@dataclass(frozen=True)
class Invocation(Record):
    """How a night was started, so that its findings can be opened with the same flags."""

    flags: Overrides
    branch: str | None
    """The recipe's `source.branch`."""
    host: str | None


def by_culprit(changes: Sequence[CodeChange]) -> list[list[CodeChange]]:
    """Group the changes that have the same candidates. One that has none stands alone."""
    groups: dict[object, list[CodeChange]] = {}
    for place, change in enumerate(changes):
        candidates = tuple(commit.hash for commit in change.result.candidates)
        groups.setdefault(candidates or place, []).append(change)
    return list(groups.values())
