"""How a bisection or a test ended, and its JSON."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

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

RESULT_FORMAT = 1


@dataclass(frozen=True)
class Step:
    """One tested commit in a result."""

    commit: Commit
    verdict: Verdict
    clean: bool
    runs: int
    failures: int
    """Runs that showed the symptom."""
    example: Observation
    """The run that best shows why the verdict is what it is."""
    metric: float | None = None
    """The median of the runs."""
    marked: bool = False

    def to_json(self) -> dict[str, Any]:
        return {
            **self.example.to_json(),
            **{name: getattr(self, name) for name in ("verdict", "clean", "runs", "failures")},
            "commit": self.commit.hash,
            "subject": self.commit.subject,
            "metric": self.metric,
            "marked": self.marked,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any], commit: Commit) -> Step:
        run = {name: fields[name] for name in fields.keys() & Observation.__dataclass_fields__}
        own = {name: fields[name] for name in fields.keys() & cls.__dataclass_fields__}
        own.update(commit=commit, example=Observation.from_json(run))
        return cls(**own)


@dataclass(frozen=True)
class OtherFailure:
    """A failure that is not the symptom, and where it was met."""

    symptom: Symptom
    commits: tuple[str, ...]
    log: str | None


@dataclass(frozen=True)
class Result:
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

    @property
    def culprit(self) -> str | None:
        return self.candidates[0].hash if self.status is Status.FOUND else None

    def to_json(self) -> dict[str, Any]:
        return {
            "format": RESULT_FORMAT,
            "culprit": self.culprit,
            **vars(self),
            "candidates": [commit.hash for commit in self.candidates],
            "symptom": self.symptom and self.symptom.to_json(),
            "change": self.change and asdict(self.change),
            "steps": [step.to_json() for step in self.steps],
            "other_failures": [
                {**vars(other), "symptom": other.symptom.to_json()} for other in self.other_failures
            ],
            "commits": {
                commit.hash: {name: getattr(commit, name) for name in ("subject", "author", "date")}
                for commit in (*self.candidates, *(step.commit for step in self.steps))
            },
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Result:
        commits = {name: Commit(name, **rest) for name, rest in fields["commits"].items()}
        own = {name: fields[name] for name in fields.keys() & cls.__dataclass_fields__}
        own |= {name: tuple(fields[name]) for name in ("notes", "bounds")}
        own["status"] = Status(fields["status"])
        own["candidates"] = tuple(commits[name] for name in fields["candidates"])
        own["symptom"] = fields["symptom"] and Symptom.from_json(fields["symptom"])
        own["change"] = fields["change"] and Change(**fields["change"])
        own["steps"] = tuple(Step.from_json(s, commits[s["commit"]]) for s in fields["steps"])
        own["other_failures"] = tuple(
            OtherFailure(Symptom.from_json(other["symptom"]), tuple(other["commits"]), other["log"])
            for other in fields["other_failures"]
        )
        return cls(**own)

    def edge(self, verdict: Verdict) -> Step | None:
        """The tested commit on that side of the ending."""
        found = [s for s in self.steps if s.verdict == verdict and s.commit.hash in self.bounds]
        return min(found, key=lambda step: self.bounds.index(step.commit.hash), default=None)


@dataclass(frozen=True)
class Outcome:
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

    def to_json(self) -> dict[str, Any]:
        return {
            "format": RESULT_FORMAT,
            **self.example.to_json(),
            "metric": median_metric(self.runs),
            "commit": self.commit and self.commit.hash,
            "runs": len(self.runs),
            "failures": self.failures,
            "observations": [run.to_json() for run in self.runs],
            "notes": list(self.notes),
        }
