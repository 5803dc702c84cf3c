"""The parts of an explanation. The keys here are those of explanation.json and of `--json`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, Self, TypedDict


class Part(StrEnum):
    """The parts, in the order in which they run.

    Those that need no build come first, so that a small budget still reaches them.
    """

    OCLGRIND = "oclgrind"
    DEVICE = "device"
    WORKAROUNDS = "workarounds"
    IR = "ir"
    REVERT = "revert"
    HUNKS = "hunks"


class OclgrindCheck(TypedDict):
    """The faults that Oclgrind finds in the kernel itself."""

    reports: str
    """Empty if it finds none."""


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


class GuiltyHunk(TypedDict):
    """A hunk of the culprit that the change in behaviour needs."""

    file: str
    lines: list[int]
    """The first and the last line, in the culprit's version of the file."""
    text: str


class HunkSearch(TypedDict):
    """The fewest of the culprit's hunks that change the behaviour."""

    guilty: list[GuiltyHunk]
    summary: str
    builds: int
    note: str | None
    """Why the search stopped early, if it did."""


PartContent = (
    OclgrindCheck
    | list[DeviceDifference]
    | list[Workaround]
    | list[IrDiff]
    | list[Revert]
    | HunkSearch
)


class StoredPart(TypedDict):
    """One part in explanation.json: what was found, or why nothing could be."""

    found: PartContent | None
    why_not: str | None


@dataclass(frozen=True)
class Explanation:
    """Everything that `explain` has found. A part that has no result is None."""

    oclgrind: OclgrindCheck | None
    device: list[DeviceDifference] | None
    workarounds: list[Workaround] | None
    ir: list[IrDiff] | None
    revert: list[Revert] | None
    hunks: HunkSearch | None
    not_run: dict[str, str]
    """The reason for each part that was tried and could not run."""
    reduced: Mapping[str, object] | None
    """What `reduce` has stored."""

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """Read the `parts` of explanation.json."""
        entries = {part: stored.get(part, {}) for part in Part}
        return cls(
            oclgrind=entries[Part.OCLGRIND].get("found"),
            device=entries[Part.DEVICE].get("found"),
            workarounds=entries[Part.WORKAROUNDS].get("found"),
            ir=entries[Part.IR].get("found"),
            revert=entries[Part.REVERT].get("found"),
            hunks=entries[Part.HUNKS].get("found"),
            not_run={
                part.value: entry["why_not"]
                for part, entry in entries.items()
                if entry.get("why_not")
            },
            reduced=stored.get("reduced"),
        )

    def to_json(self) -> dict[str, object]:
        """Give the fields that `--json` adds to those of the result."""
        tried = self.workarounds or []
        guilty = self.hunks["guilty"] if self.hunks else []
        return {
            "oclgrind": self.oclgrind,
            "device": self.device,
            "workarounds": [workaround["name"] for workaround in tried if workaround["cures"]],
            "ir": self.ir,
            "revert": self.revert,
            "hunks": [{"file": hunk["file"], "lines": hunk["lines"]} for hunk in guilty],
            "hunk_search": self.hunks,
            "workarounds_tried": tried,
            "reduced": self.reduced,
            "not_run": self.not_run,
        }
