"""How a bisection or a test ended, and its JSON.

The keys are stored in work directories and printed by `--json`, so they never change.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, assert_never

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
from bisector.span import Span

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
            "verdict": self.verdict,
            "clean": self.clean,
            "runs": self.runs,
            "failures": self.failures,
            "commit": self.commit.hash,
            "subject": self.commit.subject,
            "metric": self.metric,
            "marked": self.marked,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any], commit: Commit) -> Step:
        return cls(
            commit=commit,
            verdict=fields["verdict"],
            clean=fields["clean"],
            runs=fields["runs"],
            failures=fields["failures"],
            example=Observation.from_json(fields),
            metric=fields["metric"],
            marked=fields["marked"],
        )


@dataclass(frozen=True)
class OtherFailure:
    """A failure that is not the symptom, and where it was met."""

    symptom: Symptom
    commits: tuple[str, ...]
    log: str | None

    def to_json(self) -> dict[str, Any]:
        return {"symptom": self.symptom.to_json(), "commits": list(self.commits), "log": self.log}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> OtherFailure:
        return cls(Symptom.from_json(fields["symptom"]), tuple(fields["commits"]), fields["log"])


@dataclass(frozen=True)
class UsedToolchain:
    """A toolchain that was chosen or fetched, and the tested commits that it built."""

    name: str
    versions: tuple[str, ...]
    """Its main packages or programs."""
    packages: tuple[str, ...]
    """Every package that was fetched for it."""
    commits: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "versions": list(self.versions),
            "packages": list(self.packages),
            "commits": list(self.commits),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> UsedToolchain:
        lists = (tuple(fields[key]) for key in ("versions", "packages", "commits"))
        return cls(fields["name"], *lists)


@dataclass(frozen=True)
class UsedRepair:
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

    def to_json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "reverts": self.reverts,
            "error": self.error,
            "patch": self.patch,
            "era": self.era,
            "commits": list(self.commits),
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> UsedRepair:
        values = (fields[key] for key in ("source", "reverts", "error", "patch", "era"))
        source, reverts, error, patch, era = values
        return cls(source, reverts, error, patch, era, tuple(fields["commits"]))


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
    toolchains: tuple[UsedToolchain, ...] = ()
    repairs: tuple[UsedRepair, ...] = ()
    next_command: str | None = None
    """After a search of releases: the command that goes on to the commit."""
    capture: dict[str, Any] | None = None
    """With `--capture`: what the command `capture` prints with `--json`."""
    checks: tuple[str, ...] = ()
    """What was shown before the answer was given, in a sentence for each check."""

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

    def to_json(self) -> dict[str, Any]:
        change = None
        if self.change:
            change = {"size": self.change.size, "low": self.change.low, "high": self.change.high}
        return {
            "format": RESULT_FORMAT,
            "culprit": self.culprit,
            "status": str(self.status),
            "good": self.good,
            "bad": self.bad,
            "find": self.find,
            "candidates": [commit.hash for commit in self.candidates],
            "confidence": self.confidence,
            "symptom": self.symptom.to_json() if self.symptom else None,
            "reason": self.reason,
            "change": change,
            "notes": list(self.notes),
            "steps": [step.to_json() for step in self.steps],
            "bounds": list(self.bounds),
            "other_failures": [other.to_json() for other in self.other_failures],
            "builds": self.builds,
            "runs": self.runs,
            "seconds": self.seconds,
            "bisect_log": self.bisect_log,
            "repeat_command": self.repeat_command,
            "next_command": self.next_command,
            "capture": self.capture,
            "checks": list(self.checks),
            "project": self.project,
            "pins": dict(self.pins),
            "toolchains": [toolchain.to_json() for toolchain in self.toolchains],
            "repairs": [repair.to_json() for repair in self.repairs],
            "commits": {
                commit.hash: {
                    "subject": commit.subject,
                    "author": commit.author,
                    "date": commit.date,
                }
                for commit in (*self.candidates, *(step.commit for step in self.steps))
            },
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Result:
        commits = {
            name: Commit(name, about["subject"], about["author"], about["date"])
            for name, about in fields["commits"].items()
        }
        change = fields["change"]
        return cls(
            status=Status(fields["status"]),
            good=fields["good"],
            bad=fields["bad"],
            find=fields["find"],
            candidates=tuple(commits[name] for name in fields["candidates"]),
            confidence=fields["confidence"],
            symptom=Symptom.from_json(fields["symptom"]) if fields["symptom"] else None,
            reason=fields["reason"],
            change=Change(change["size"], change["low"], change["high"]) if change else None,
            notes=tuple(fields["notes"]),
            steps=tuple(Step.from_json(step, commits[step["commit"]]) for step in fields["steps"]),
            bounds=tuple(fields["bounds"]),
            other_failures=tuple(map(OtherFailure.from_json, fields["other_failures"])),
            builds=fields["builds"],
            runs=fields["runs"],
            seconds=fields["seconds"],
            bisect_log=fields["bisect_log"],
            repeat_command=fields["repeat_command"],
            next_command=fields.get("next_command"),
            capture=fields.get("capture"),
            checks=tuple(fields.get("checks", ())),
            project=fields["project"],
            pins=fields["pins"],
            toolchains=tuple(map(UsedToolchain.from_json, fields.get("toolchains", ()))),
            repairs=tuple(map(UsedRepair.from_json, fields.get("repairs", ()))),
        )

    def edge(self, verdict: Verdict) -> Step | None:
        """Return the tested commit that is next to the ending, on its good or its bad side."""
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
            "commit": self.commit.hash if self.commit else None,
            "runs": len(self.runs),
            "failures": self.failures,
            "observations": [run.to_json() for run in self.runs],
            "notes": list(self.notes),
        }
