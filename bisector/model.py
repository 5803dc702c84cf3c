"""The words that every part of the harness shares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from statistics import median
from typing import Any, Literal, NamedTuple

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
class BuildRuns:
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
    def marked(cls, commit: str, mark: Verdict) -> BuildRuns:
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
