"""The types that every part of the harness shares.

The fields of a `Record` are keys in journals and in `--json`, so they are never renamed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median
from typing import Any, Literal, NamedTuple, assert_never

from typing_extensions import TypedDict

from bisector.records import Record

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

    @property
    def names_commits(self) -> bool:
        """Whether the change was traced to one commit, or to a range that cannot be split."""
        match self:
            case Status.FOUND | Status.RANGE:
                return True
            case Status.NOT_REPRODUCED | Status.NO_GOOD | Status.INCONCLUSIVE:
                return False
            case _:
                assert_never(self)

    @property
    def ends_agree(self) -> bool:
        """Whether both ends behaved alike, so that there was no change to search for."""
        match self:
            case Status.NOT_REPRODUCED | Status.NO_GOOD:
                return True
            case Status.FOUND | Status.RANGE | Status.INCONCLUSIVE:
                return False
            case _:
                assert_never(self)


class Signature(NamedTuple):
    """The parts of a symptom that `search.matching` compares."""

    kind: Kind
    phase: str | None = None
    code: str | None = None
    message: str = ""


BAD_IF = Signature(Kind.FAILED, code="bad-if")


@dataclass(frozen=True)
class Symptom(Record):
    """The outcome of one run."""

    kind: Kind
    detail: str = ""
    """What happened, in words for people."""
    phase: str | None = None
    code: str | None = None
    """A signal's or an OpenCL error's name, or the exit status of a command that cannot start."""
    message: str = ""
    """The text that failures are matched by. It has no numbers or paths, since those vary."""
    hang_class: HangClass | None = field(default=None, metadata={"alias": "class"})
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
        traits = [trait for trait in (self.hang_class, self.code) if trait]
        if self.phase:
            traits.append(f"in the {self.phase} phase")
        text = str(self.kind)
        if traits:
            text += f" ({', '.join(traits)})"
        if self.detail:
            text += f": {self.detail}"
        return text


@dataclass(frozen=True)
class Commit:
    """A commit as a report names it."""

    hash: str
    subject: str
    author: str
    date: str


class WrongOutput(TypedDict):
    """Where an output is wrong."""

    name: str
    size: int
    shares: list[float]
    """How much of each equal part of the output is wrong."""


@dataclass(frozen=True)
class DeviceFacts(Record):
    """What a device says of itself."""

    names: tuple[str, ...] = ()
    """Its own, its platform's and its vendor's names and versions."""
    macros: dict[str, int] = field(default_factory=dict)
    """What its compiler defines."""
    c_version: int = 12
    """The newest OpenCL C that it offers to everybody, as in 12 for 1.2."""
    denormals: tuple[str, ...] = ("float", "double", "half")
    """The types whose denormal numbers it keeps."""


@dataclass(frozen=True)
class Observation(Record):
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
    """The test host that made the run, or None for this machine."""
    kernel_log: str | None = None
    """What the kernel said of a GPU during the run."""
    tests: Mapping[str, str] = field(default_factory=dict)
    """For a suite: each test's outcome, such as `pass`, `fail`, `crash`, `timeout` or `skip`."""
    wrong: WrongOutput | None = None
    about: DeviceFacts | None = None
    """It is there if the device was asked, as for a kernel that tests the device's macros."""
    printed: tuple[str, ...] = ()
    """For a reporter's program that passed: its lines, less times, addresses and driver names."""
    notes: tuple[str, ...] = ()
    versions: dict[str, str] = field(default_factory=dict)
    """Those that the platform and the device give of themselves."""
    loaded: dict[str, str] = field(
        default_factory=dict, compare=False, repr=False, metadata={"exclude": True}
    )
    """The size and time of each of the system's libraries that was loaded. It is not stored."""
    messages: dict[str, str] = field(
        default_factory=dict, compare=False, repr=False, metadata={"exclude": True}
    )
    """What a suite's failed tests said. It is not stored."""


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
    mark_is_old: bool = False
    """The mark was made for another probe or another range."""
    imported: bool = False
    """Another machine made the build."""
    harmful: bool = False
    """Its runs have taken the machine or the device down twice."""
    origin: str = ""
    """Names the clean build whose build directory it went on from, if that is known."""

    @classmethod
    def marked(cls, commit: str, mark: Verdict) -> BuildRuns:
        kind = {"good": Kind.PASS, "bad": Kind.FAILED, "skip": Kind.CANNOT_TELL}[mark]
        run = Observation(Symptom(kind, f"marked {mark} by hand", message="marked"))
        return cls(commit, True, f"mark {commit} {mark}", (run,), mark)

    @property
    def built(self) -> bool:
        failed = bool(self.observations) and self.observations[0].symptom.kind is Kind.BUILD_FAILED
        return not failed and self.mark is None


def best_builds(evidence: Iterable[BuildRuns]) -> dict[str, BuildRuns]:
    """Pick each commit's clean build, or else its other one. The commits keep their order."""
    best: dict[str, BuildRuns] = {}
    for build in evidence:
        if build.clean or build.commit not in best:
            best[build.commit] = build
    return best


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
    task: str | None = None
    """Names work that may take minutes, such as one build. It has many `doing` events."""
    share: float | None = None
    """How much of that task is done, from 0 to 1, if that is known."""
    unit: str | None = None
    """What `remaining` counts from now on: `commit`, `release` or `package`."""
    builds_left: int | None = None


Progress = Callable[[Event], None]


def median_metric(runs: Sequence[Observation]) -> float | None:
    """Return the median metric of the latest sitting that measured any."""
    measured = [(run.sitting, run.metric) for run in runs if run.metric is not None]
    if not measured:
        return None
    latest, _ = measured[-1]
    return median(metric for sitting, metric in measured if sitting == latest)
