"""The things that a hunt reports. Their JSON is stored and printed, so its keys never change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from bisector.hunting.outcome import PASS, Summary, outcome_of, symptom_of
from bisector.hunting.track import full_name
from bisector.model import Kind, Observation, Symptom
from bisector.recipe import Overrides
from bisector.records import from_json, to_json
from bisector.result import Result
from bisector.workspace.ending import flags_to_store

NewsKind = Literal["regression", "slowdown", "fix", "machine", "broken"]
FAULTS: tuple[NewsKind, ...] = ("regression", "slowdown", "broken")
BUILD = "(build)"
"""The name of the probe that stands for whether a commit builds."""

_PASSED = Symptom(Kind.PASS)
_PASSED_JSON = _PASSED.to_json()
"""All tests that pass share these, since there may be a great many."""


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

    @classmethod
    def of(cls, probe: str, test: str, summary: Summary, runs: Sequence[Observation]) -> TipOutcome:
        """Describe the runs, by one that failed if there is one."""
        if test and summary == "pass":
            return cls(probe, test, summary, _PASSED, 0.0)
        run = next((run for run in runs if outcome_of(run, test) not in (PASS, None)), runs[0])
        if test:
            return cls(probe, test, summary, symptom_of(run, test), 0.0)
        symptom = run.symptom if summary == "skip" else symptom_of(run, "")
        return cls(probe, None, summary, symptom, run.seconds)

    def to_json(self) -> dict[str, Any]:
        return {
            "probe": self.probe,
            "test": self.test,
            "outcome": self.summary,
            "symptom": _PASSED_JSON if self.symptom is _PASSED else self.symptom.to_json(),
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
    alone: bool = False
    """Whether its test is known to show it without the rest of the suite."""


@dataclass(frozen=True)
class Invocation:
    """How a night was started, so that its findings can be opened with the same flags."""

    overrides: Overrides
    branch: str | None
    """The recipe's `source.branch`."""
    host: str | None

    def to_json(self) -> dict[str, Any]:
        return {
            "flags": to_json(flags_to_store(self.overrides)),
            "branch": self.branch,
            "host": self.host,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Invocation:
        return cls(from_json(Overrides, fields["flags"]), fields["branch"], fields["host"])


def by_culprit(changes: Sequence[CodeChange]) -> list[list[CodeChange]]:
    """Group the changes that have the same candidates. One that has none stands alone."""
    groups: dict[object, list[CodeChange]] = {}
    for place, change in enumerate(changes):
        candidates = tuple(commit.hash for commit in change.result.candidates)
        groups.setdefault(candidates or place, []).append(change)
    return list(groups.values())
