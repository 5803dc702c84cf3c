"""The parts of an explanation. The keys here are those of explanation.json and of `--json`."""

from dataclasses import dataclass, field
from typing import Generic, Literal, NotRequired, TypeVar

from typing_extensions import TypedDict

from bisector.probe_plan import ProbePlan
from bisector.records import Record

T = TypeVar("T")


class OclgrindCheck(TypedDict):
    """The faults that Oclgrind finds in the kernel itself."""

    reports: str
    """Empty if it finds none."""
    not_checked: NotRequired[list[str]]
    """The kinds of fault whose check cannot run on this kernel."""


class DeviceDifference(TypedDict):
    """A field of the device info that differs between the two sides."""

    name: str
    good: object
    bad: object


class Workaround(TypedDict):
    """A workaround that was tried on the bad side."""

    name: str
    how: str
    """The variables, source lines or build options that it adds."""
    cures: bool
    detail: str | None
    """Why the run gave no verdict, if it gave none."""


class IrDiff(TypedDict):
    """The change in the kernel's IR at one stage of the compiler."""

    stage: str
    diff: str
    """Empty if the stage is the same on both sides."""
    own: NotRequired[str]
    """The change in the kernel's own functions alone, if they can be told from the others."""


RevertOutcome = Literal[
    "cures", "breaks", "no-effect", "absent", "conflict", "moot", "not-run", "cannot-tell"
]


class Revert(TypedDict):
    """The effect of reverting the culprit on one commit."""

    outcome: RevertOutcome
    detail: str
    on: str
    """The commit's name for people, such as `bad end` or `tip`."""
    commit: str


class HunkPlace(TypedDict):
    """Where a hunk is."""

    file: str
    lines: list[int]
    """The first and the last line, in the culprit's version of the file."""


class GuiltyHunk(HunkPlace):
    """A hunk of the culprit that the change in behaviour needs."""

    text: str


class HunkSearch(TypedDict):
    """The fewest of the culprit's hunks that change the behaviour."""

    guilty: list[GuiltyHunk]
    summary: str
    builds: int
    note: str | None
    """Why the search stopped early, if it did."""


@dataclass(frozen=True)
class Reduction(Record):
    """The smallest kernel so far, and what it took."""

    lines_before: int
    lines: int
    tests: int
    notes: list[str]
    work_items_before: int
    work_items: int
    seconds: float
    directory: str
    probe: str
    """The path of the reduced kernel's probe file."""
    source: str


@dataclass(frozen=True)
class StoredReduction(Reduction):
    """It has all that is needed to run the kernel again."""

    plan: ProbePlan


@dataclass(frozen=True)
class Tried(Generic[T]):
    """What was found for one part, or why nothing could be. It has neither until it is tried."""

    found: T | None = None
    why_not: str | None = None


@dataclass(frozen=True)
class Parts:
    """What `explain` and `reduce` have stored in explanation.json."""

    oclgrind: Tried[OclgrindCheck] = field(default_factory=Tried)
    device: Tried[list[DeviceDifference]] = field(default_factory=Tried)
    workarounds: Tried[list[Workaround]] = field(default_factory=Tried)
    ir: Tried[list[IrDiff]] = field(default_factory=Tried)
    revert: Tried[list[Revert]] = field(default_factory=Tried)
    hunks: Tried[HunkSearch] = field(default_factory=Tried)
    reduced: StoredReduction | None = None


@dataclass(frozen=True)
class Explanation(Record):
    """The parts as they are shown. `--json` prints these fields beside those of the result."""

    oclgrind: OclgrindCheck | None
    device: list[DeviceDifference] | None
    workarounds: list[str]
    """The names of those that cure the fault."""
    workarounds_tried: list[Workaround]
    ir: list[IrDiff] | None
    revert: list[Revert] | None
    hunks: list[HunkPlace]
    hunk_search: HunkSearch | None
    reduced: Reduction | None
    not_run: dict[str, str]
    """The reason for each part that was tried and could not run."""
