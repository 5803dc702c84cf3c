"""How a triage ended, as data and as text."""

from dataclasses import dataclass, field
from typing import Literal

from bisector.model import Observation, Symptom
from bisector.outputs.terminal import describe_result
from bisector.records import Json, Record
from bisector.result import RESULT_FORMAT, Result
from bisector.text import counted, duration, plain

TriageStatus = Literal["found", "outside", "not-reproduced", "inconclusive"]

_MOST_LISTED = 12


@dataclass(frozen=True)
class GuiltyPackage(Record):
    """A version is None where the package was absent."""

    name: str
    good: str | None
    bad: str | None
    only_needed: bool = False
    """It has to go back only because a guilty package needs that."""

    def __str__(self) -> str:
        if self.bad is None:
            return f"The removal of {self.name} broke it; with {self.good} it works."
        if self.good is None:
            return f"The new package {self.name} {self.bad} broke it; without that it works."
        return f"{self.name} {self.bad} broke it; {self.good} works."

    @property
    def change(self) -> str:
        return f"{self.name}: {self.good or 'absent'} -> {self.bad or 'absent'}"


@dataclass(frozen=True)
class Triage(Record):
    status: TriageStatus
    reason: str | None = None
    symptom: Symptom | None = None
    packages: tuple[GuiltyPackage, ...] = ()
    """With only these put back the program works, and as installed it fails."""
    command: str = ""
    """What was run."""
    checks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unavailable: tuple[str, ...] = ()
    """Old packages that could not be had, and so are still suspects."""
    not_swapped: tuple[GuiltyPackage, ...] = ()
    """What else changed: the kernel, its modules, firmware, and NVIDIA's libraries."""
    kernel_log: str | None = None
    changelog: str | None = None
    launcher: str | None = None
    report: str | None = None
    test_script: str | None = None
    next_command: str | None = None
    commit: Result | None = None
    """With `--to-commit`, the bisection of the package's source."""
    runs: int = 0
    seconds: float = 0.0
    failure: Observation | None = field(default=None, metadata={"exclude": True})

    def to_json(self) -> Json:
        return {"format": RESULT_FORMAT, **super().to_json()}

    def headline(self) -> list[str]:
        if self.status != "found":
            start = {"outside": "No package is guilty", "not-reproduced": "Not reproduced"}
            return [f"{start.get(self.status, 'Inconclusive')}: {self.reason}."]
        first, *others = [each for each in self.packages if not each.only_needed]
        lines = [
            str(first),
            *_listed("These have to go back too:", [each.change for each in others]),
        ]
        needed = [each.change for each in self.packages if each.only_needed]
        return lines + _listed("So have these, since those above need it:", needed)

    def __str__(self) -> str:
        lines = self.headline()
        if self.symptom and not self.symptom.passed:
            log = [f"  log: {self.failure.log}"] if self.failure and self.failure.log else []
            lines += ["", f"Symptom: {self.symptom}", *log]
        lines += _listed("Checked:", list(self.checks))
        lines += _listed("These cannot be had, and stay suspects:", list(self.unavailable))
        changes = [each.change for each in self.not_swapped]
        lines += _listed("These changed too, and cannot be put back without a reboot:", changes)
        lines += _listed("The kernel says:", (self.kernel_log or "").splitlines())
        lines += ["", *self.notes] if self.notes else []
        lines += _listed("Its changelog:", (self.changelog or "").splitlines())
        steps = {
            "Run any command with the good packages:": self.launcher and f"{self.launcher} COMMAND",
            "A report for the distribution's tracker:": self.report,
            "A test for a kernel bisection, with the exit codes of `git bisect`:": self.test_script,
            "Go on to the commit with:": None if self.commit else self.next_command,
        }
        for title, text in steps.items():
            lines += _listed(title, [text] if text else [])
        lines += ["", f"{counted(self.runs, 'run')} in {duration(self.seconds)}."]
        lines += ["", describe_result(self.commit)] if self.commit else []
        return plain("\n".join(lines))


def _listed(title: str, items: list[str]) -> list[str]:
    shown = items[:_MOST_LISTED]
    if len(items) > _MOST_LISTED:
        shown.append(f"and {len(items) - _MOST_LISTED} more, which --json lists")
    return ["", title, *(f"  {item}" for item in shown)] if items else []
