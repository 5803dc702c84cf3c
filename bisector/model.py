"""The words that every part of the harness shares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from statistics import median
from typing import Any, Literal, NamedTuple

RESULT_FORMAT = 1

Verdict = Literal["good", "bad", "skip"]


class Kind(StrEnum):
    """How one run ended."""

    PASS = "pass"
    WRONG_RESULT = "wrong-result"
    API_ERROR = "api-error"
    COMPILE_ERROR = "compile-error"
    CRASH = "crash"
    HANG = "hang"
    SLOW = "slow"
    OUT_OF_MEMORY = "out-of-memory"
    FAILED = "failed"
    BUILD_FAILED = "build-failed"
    NO_DEVICE = "no-device"
    CANNOT_TELL = "cannot-tell"
    HOST_DIED = "host-died"


class HangClass(StrEnum):
    """What a process tree was doing when its time ran out."""

    SPINNING = "spinning"
    DEADLOCK = "deadlock"
    UNINTERRUPTIBLE = "uninterruptible"
    PROGRESSING = "progressing"


class Status(StrEnum):
    """How a bisection ended."""

    FOUND = "found"
    RANGE = "range"
    NOT_REPRODUCED = "not-reproduced"
    NO_GOOD = "no-good"
    INCONCLUSIVE = "inconclusive"


class Signature(NamedTuple):
    """What two runs must share to count as the same failure."""

    kind: Kind
    phase: str | None = None
    code: str | None = None
    message: str = ""


BAD_IF = Signature(Kind.FAILED, code="bad-if")


@dataclass(frozen=True)
class Symptom:
    """The outcome of one run."""

    kind: Kind
    detail: str = ""
    """For people."""
    phase: str | None = None
    code: str | None = None
    """A signal's or an OpenCL error's name, or the exit status of a command that cannot start."""
    message: str = ""
    """For matching: free of the numbers and paths that vary between runs."""
    hang_class: HangClass | None = None
    declared: bool = False
    """The probe's `bad-if` matched, so this is the symptom whatever else it looks like."""

    @property
    def passed(self) -> bool:
        return self.kind is Kind.PASS

    @property
    def signature(self) -> Signature:
        if self.passed:
            return Signature(Kind.PASS)
        if self.declared:
            return BAD_IF
        return Signature(self.kind, self.phase, self.code, self.message)

    def __str__(self) -> str:
        traits = [self.hang_class, self.code, self.phase and f"in the {self.phase} phase"]
        known = ", ".join(filter(None, traits))
        return self.kind + (f" ({known})" if known else "") + (self.detail and f": {self.detail}")

    def to_json(self) -> dict[str, Any]:
        fields = asdict(self)
        fields["class"] = fields.pop("hang_class")
        return fields

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Symptom:
        rest = {name: value for name, value in fields.items() if name not in ("kind", "class")}
        hang_class = HangClass(fields["class"]) if fields.get("class") else None
        return cls(Kind(fields["kind"]), hang_class=hang_class, **rest)


@dataclass(frozen=True)
class Commit:
    """A commit as a report names it."""

    hash: str
    subject: str
    author: str
    date: str


@dataclass(frozen=True)
class Observation:
    """A fact: one run of one probe on one build."""

    symptom: Symptom
    seconds: float = 0.0
    metric: float | None = None
    time: float = 0.0
    sitting: str = ""
    """Names the invocation that made it. Metrics are compared only within one."""
    log: str | None = None
    library: str | None = None
    """The driver that was seen to be loaded."""
    device: str | None = None
    backtrace: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """What the probe noted about the device, to be compared between builds."""
    host: str | None = None
    """None for this machine."""
    kernel_log: str | None = None
    """What the kernel said of a GPU during the run."""
    tests: dict[str, str] = field(default_factory=dict)
    """For a suite: `pass`, `fail`, `crash` or `skip` for each test."""
    wrong: dict[str, Any] | None = None
    """The output's `name` and `size`, and for equal stretches of it the `shares` that are wrong."""
    loaded: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The size and time of each of the system's libraries that was loaded. It is not stored."""

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "loaded"}
        return deepcopy(fields | {"symptom": self.symptom.to_json()})

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Observation:
        return cls(**{**fields, "symptom": Symptom.from_json(fields["symptom"])})


@dataclass(frozen=True)
class Evidence:
    """All that is known about one build of one commit."""

    commit: str
    clean: bool
    key: str
    """Builds that install the same files share a key, and so share their observations."""
    observations: tuple[Observation, ...] = ()
    """A build that failed has just one, of the kind `build-failed`."""
    mark: Verdict | None = None
    """A person's own verdict, which stands in for a build and its runs."""

    @classmethod
    def marked(cls, commit: str, mark: Verdict) -> Evidence:
        kind = {"good": Kind.PASS, "bad": Kind.FAILED, "skip": Kind.CANNOT_TELL}[mark]
        word = Observation(Symptom(kind, f"marked {mark} by hand", message="marked"))
        return cls(commit, True, f"mark {commit} {mark}", (word,), mark)

    @property
    def built(self) -> bool:
        failed = bool(self.observations) and self.observations[0].symptom.kind is Kind.BUILD_FAILED
        return not failed and self.mark is None


@dataclass(frozen=True)
class Change:
    """How far a metric moved from the good side to the bad one, as a share of the good value."""

    size: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.size:+.1%} (95% interval {self.low:+.1%} to {self.high:+.1%})"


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


@dataclass(frozen=True)
class Event:
    """Progress. `doing` announces work, `done` says how it went, and `note` is anything else."""

    kind: Literal["doing", "done", "note"]
    text: str
    remaining: int | None = None
    """How many commits are in the range that best fits the runs so far."""
    seconds_left: float | None = None


Progress = Callable[[Event], None]


def median_metric(runs: Sequence[Observation]) -> float | None:
    """Of the latest sitting that has any."""
    values = [(run.sitting, run.metric) for run in runs if run.metric is not None]
    return median(v for sitting, v in values if sitting == values[-1][0]) if values else None
