"""How a bisection or a test ended, and its JSON.

The keys are stored in work directories and printed by `--json`, so they never change.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, assert_never

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from bisector.model import (
    Change,
    Commit,
    Kind,
    Observation,
    Status,
    Symptom,
    Verdict,
    median_metric,
)
from bisector.records import Json, Record
from bisector.span import Span

RESULT_FORMAT = 1


@dataclass(frozen=True)
class Step(Record):
    """One tested commit in a result."""

    commit: Commit
    verdict: Verdict
    clean: bool
    runs: int
    failures: int
    """Runs that showed the symptom."""
    example: Observation = field(metadata={"exclude": True})
    """The run that best shows why the verdict is what it is."""
    metric: float | None = None
    """The median of the runs."""
    marked: bool = False
    alike: tuple[str, ...] = field(default=(), metadata={"exclude": True})
    """The other tested commits that install the same files, and so share its runs."""

    @model_serializer(mode="wrap")
    def _flatten(self, write: SerializerFunctionWrapHandler) -> Json:
        """In JSON, the example's keys stand beside the step's, and a commit is its hash."""
        fields: Json = write(self)
        commit = {"commit": self.commit.hash, "subject": self.commit.subject}
        return self.example.to_json() | fields | commit


@dataclass(frozen=True)
class OtherFailure(Record):
    """A failure that is not the symptom, and where it was met."""

    symptom: Symptom
    commits: tuple[str, ...]
    log: str | None


@dataclass(frozen=True)
class UsedToolchain(Record):
    """A toolchain that was chosen or fetched, and the tested commits that it built."""

    name: str
    versions: tuple[str, ...]
    """Its main packages or programs."""
    packages: tuple[str, ...]
    """Every package that was fetched for it."""
    commits: tuple[str, ...] = ()


@dataclass(frozen=True)
class UsedRepair(Record):
    """A patch from the project's own history, and the tested commits that were built with it."""

    source: str
    """The commit that it is part of, or that it partly reverts."""
    reverts: bool
    error: str
    patch: str
    """The path of its file."""
    era: str
    """An entry for the recipe's `build.eras` that applies it."""
    commits: tuple[str, ...] = ()
    carried: bool = False
    """It mends a driver that built but did not work, and not a broken build."""


@dataclass(frozen=True)
class Result(Record):
    """The end of a bisection."""

    status: Status
    good: str
    bad: str
    find: str
    candidates: tuple[Commit, ...] = ()
    confidence: float | None = None
    symptom: Symptom | None = None
    reason: str | None = None
    change: Change | None = None
    notes: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    bounds: tuple[str, ...] = ()
    """The tested commits that the ending rests on."""
    other_failures: tuple[OtherFailure, ...] = ()
    builds: int = 0
    runs: int = 0
    seconds: float = 0.0
    bisect_log: str | None = None
    repeat_command: str | None = None
    project: str | None = None
    """Whose commits these are, if that is one of the recipe's stack."""
    pins: dict[str, str] = field(default_factory=dict)
    """The commits of a stack's other projects. The recipe's own is `self`."""
    toolchains: tuple[UsedToolchain, ...] = ()
    repairs: tuple[UsedRepair, ...] = ()
    next_command: str | None = None
    """After a search of releases: the command that goes on to the commit."""
    evidence_command: str | None = None
    """The command that packs the evidence for a bug report."""
    capture: dict[str, Any] | None = None
    """With `--capture`: what the command `capture` prints with `--json`."""
    patterns: Mapping[str, str] = field(default_factory=dict, metadata={"exclude": True})
    checks: tuple[str, ...] = ()
    """What was shown before the answer was given, in a sentence for each check."""
    layer: str | None = None
    """After a search of releases: `driver` or `compiler`, if swapping them has shown which."""
    outer: Commit | None = None
    """The recipe's own commit that moved the pin, where the commits are a pinned project's."""
    built_as: dict[str, str] = field(default_factory=dict)
    """Then for each tested commit: the commit of the private clone that pins it."""

    @property
    def span(self) -> Span:
        return Span.between(self.good, self.bad, find_fix=self.find == "fix")

    @property
    def culprit(self) -> str | None:
        match self.status:
            case Status.FOUND:
                return self.candidates[0].hash
            case Status.RANGE | Status.NOT_REPRODUCED | Status.NO_GOOD | Status.INCONCLUSIVE:
                return None
            case _:
                assert_never(self.status)

    @model_serializer(mode="wrap")
    def _list_commits_once(self, write: SerializerFunctionWrapHandler) -> Json:
        """In JSON, a commit is its hash, and `commits` has the rest of what is known of it."""
        named = (*self.candidates, *(step.commit for step in self.steps))
        return {
            "format": RESULT_FORMAT,
            "culprit": self.culprit,
            **write(self),
            "candidates": [commit.hash for commit in self.candidates],
            "commits": {
                commit.hash: {
                    "subject": commit.subject,
                    "author": commit.author,
                    "date": commit.date,
                }
                for commit in named
            },
        }

    @model_validator(mode="before")
    @classmethod
    def _look_up_commits(cls, fields: Any) -> Any:
        """Undo what `_list_commits_once` and `Step._flatten` do."""
        if isinstance(fields, Result):
            return fields
        try:
            commits = {name: {"hash": name, **about} for name, about in fields["commits"].items()}
            candidates = [commits[name] for name in fields["candidates"]]
            steps = [
                {**step, "commit": commits[step["commit"]], "example": step}
                for step in fields["steps"]
            ]
        except (KeyError, TypeError, AttributeError):
            raise ValueError("its commits are not all listed") from None
        return {**fields, "candidates": candidates, "steps": steps}

    def edge(self, verdict: Verdict) -> Step | None:
        """Return the tested commit that is next to the ending, on its good or its bad side."""
        found = [s for s in self.steps if s.verdict == verdict and s.commit.hash in self.bounds]
        return min(found, key=lambda step: self.bounds.index(step.commit.hash), default=None)


@dataclass(frozen=True)
class Outcome(Record):
    """The runs of one probe on one build or one installed driver."""

    runs: tuple[Observation, ...]
    commit: Commit | None = None
    notes: tuple[str, ...] = ()

    @property
    def example(self) -> Observation:
        """A failure if there was one, and otherwise a pass if there was one."""
        order = {Kind.PASS: 1, Kind.CANNOT_TELL: 2}
        return min(self.runs, key=lambda run: order.get(run.symptom.kind, 0))

    @property
    def failures(self) -> int:
        return sum(run.symptom.kind not in (Kind.PASS, Kind.CANNOT_TELL) for run in self.runs)

    @model_serializer
    def _summarise(self) -> Json:
        """An outcome is printed, and never read back."""
        return {
            "format": RESULT_FORMAT,
            **self.example.to_json(),
            "metric": median_metric(self.runs),
            "commit": self.commit.hash if self.commit else None,
            "runs": len(self.runs),
            "failures": self.failures,
            "observations": [run.to_json() for run in self.runs],
            "notes": list(self.notes),
        }
