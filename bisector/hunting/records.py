"""The things that a hunt reports. Their JSON is stored and printed, so its keys never change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bisector.hunting.outcome import Summary
from bisector.hunting.track import full_name
from bisector.model import Symptom
from bisector.result import Result

NewsKind = Literal["regression", "slowdown", "fix", "machine", "broken"]


@dataclass(frozen=True)
class _AboutAProbe:
    probe: str
    test: str | None
    """The test of a suite, or None for the probe as a whole."""

    @property
    def name(self) -> str:
        return full_name(self.probe, self.test)


@dataclass(frozen=True)
class CodeChange(_AboutAProbe):
    """A regression, a slowdown, a fix or a broken build, with its bisection."""

    result: Result

    def to_json(self) -> dict[str, Any]:
        return {**self.result.to_json(), "probe": self.probe, "test": self.test}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> CodeChange:
        return cls(fields["probe"], fields["test"], Result.from_json(fields))


@dataclass(frozen=True)
class MachineChange(_AboutAProbe):
    """A new outcome that an older commit now shows too, so that no commit is to blame."""

    symptom: Symptom
    commit: str
    """The older commit."""
    changed: tuple[str, ...]
    """The parts of the set-up that differ from the night before."""

    def to_json(self) -> dict[str, Any]:
        return {
            "symptom": self.symptom.to_json(),
            "commit": self.commit,
            "changed": list(self.changed),
            "probe": self.probe,
            "test": self.test,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> MachineChange:
        symptom = Symptom.from_json(fields["symptom"])
        changed = tuple(fields["changed"])
        return cls(fields["probe"], fields["test"], symptom, fields["commit"], changed)


@dataclass(frozen=True)
class TipOutcome(_AboutAProbe):
    """How a probe or a test did at tonight's tip, whether or not that is new."""

    summary: Summary
    symptom: Symptom
    seconds: float

    def to_json(self) -> dict[str, Any]:
        return {
            "probe": self.probe,
            "test": self.test,
            "outcome": self.summary,
            "symptom": self.symptom.to_json(),
            "seconds": self.seconds,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> TipOutcome:
        symptom = Symptom.from_json(fields["symptom"])
        return cls(fields["probe"], fields["test"], fields["outcome"], symptom, fields["seconds"])


@dataclass(frozen=True)
class NewsItem:
    """A change as the database holds it."""

    kind: NewsKind
    change: CodeChange | MachineChange
    night: int
    """The night on which it was found."""
    closed: int | None
    """The night on which it went away, or None while it is open."""


def by_culprit(changes: Sequence[CodeChange]) -> list[list[CodeChange]]:
    """Group the changes that have the same candidates. One that has none stands alone."""
    groups: dict[object, list[CodeChange]] = {}
    for place, change in enumerate(changes):
        candidates = tuple(commit.hash for commit in change.result.candidates)
        groups.setdefault(candidates or place, []).append(change)
    return list(groups.values())
