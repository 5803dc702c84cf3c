"""What a night or the check of a branch found, as data and as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from bisector.hunting.records import ChangeKind, CodeChange, MachineChange, TipOutcome, by_culprit
from bisector.model import Symptom
from bisector.outputs.pages import render
from bisector.outputs.terminal import headline
from bisector.records import Json, Record
from bisector.result import RESULT_FORMAT
from bisector.text import counted, duration, plain, short

# One commit can break thousands of tests. The text is cut short, and the JSON has everything.
_MOST_LISTED = 30
_LONGEST_SYMPTOM = 300
_MOST_IN_A_COMMENT = 20
"""A forge takes a comment of about 65,000 characters."""

_HEADLINES = {"new": "news", "incomplete": "not tested in full", "quiet": "nothing new"}


@dataclass
class Night(Record):
    """A night's result, which is filled in as the night goes on."""

    _metrics_are_of: ClassVar[str] = "baseline"

    tip: str
    number: int | None = None
    """A check has none."""
    changes: list[CodeChange] = field(default_factory=list, metadata={"exclude": True})
    machine_changes: list[MachineChange] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why the tip was not tested in full."""
    outcomes: list[TipOutcome] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    builds: int = 0
    runs: int = 0
    seconds: float = 0.0
    dashboard: str | None = None
    open_regressions: list[CodeChange] = field(default_factory=list, metadata={"exclude": True})
    """Each fault that is not yet fixed, of this night or an earlier one."""

    def of_kind(self, *kinds: ChangeKind) -> list[CodeChange]:
        return [change for change in self.changes if change.kind in kinds]

    @property
    def regressions(self) -> list[CodeChange]:
        return self.of_kind("regression", "slowdown")

    @property
    def fixes(self) -> list[CodeChange]:
        return self.of_kind("fix")

    @property
    def broken(self) -> CodeChange | None:
        """The bisection of a tip that does not build, on the first night that it does not."""
        return next(reversed(self.of_kind("broken")), None)

    @property
    def failing(self) -> list[TipOutcome]:
        return [each for each in self.outcomes if each.outcome == "fail"]

    @property
    def status(self) -> Literal["new", "incomplete", "quiet"]:
        if self.changes or self.machine_changes:
            return "new"
        return "incomplete" if self.problems else "quiet"

    def fails(self, on: Literal["new", "open", "regressions"] = "new") -> bool:
        """Say whether the night is red. One that did not test the tip in full always is."""
        if self.problems or self.regressions or self.broken:
            return True
        if on == "open":
            return bool(self.open_regressions)
        return on == "new" and self.status != "quiet"

    def to_json(self) -> Json:
        return {
            "format": RESULT_FORMAT,
            "status": self.status,
            "regressions": [change.to_json() for change in self.regressions],
            "fixes": [change.to_json() for change in self.fixes],
            "broken": self.broken.to_json() if self.broken else None,
            **super().to_json(),
            "groups": [
                {"culprit": group[0].result.culprit, "probes": [change.name for change in group]}
                for group in by_culprit(self.regressions)
            ],
            "failing": [each.to_json() for each in self.failing],
            "open": [
                {"probe": c.probe, "test": c.test, "culprit": c.result.culprit, "night": c.night}
                for c in self.open_regressions
            ],
        }

    def heading(self) -> str:
        return f"Night {self.number}, at {short(self.tip)}: {_HEADLINES[self.status]}."

    def changes_by_title(self) -> dict[str, list[CodeChange]]:
        broken = self.of_kind("broken")
        return {"Regression": self.regressions, "Fix": self.fixes, "Broken build": broken}

    def outcomes_by_title(self) -> dict[str, list[TipOutcome]]:
        flaky = [each for each in self.outcomes if each.outcome == "flaky"]
        return {"Failing": self.failing, "Flaky": flaky}

    def __str__(self) -> str:
        lines = [self.heading(), *(f"  {problem}" for problem in self.problems)]
        for title, changes in self.changes_by_title().items():
            for group in by_culprit(changes):
                lines += _describe_culprit(title, group)
        for change in self.machine_changes[:_MOST_LISTED]:
            lines += _describe_machine_change(change)
        for title, outcomes in self.outcomes_by_title().items():
            lines += describe_outcomes(title, outcomes)
        if self.metrics:
            base = self._metrics_are_of
            ratios = [f"{name}: {n:.3f} of the {base}" for name, n in self.metrics.items()]
            lines += ["", "Metrics:", *_listed(ratios, "  ")]
        cost = f"{counted(self.builds, 'build')} and {counted(self.runs, 'probe run')}"
        lines += ["", *self.notes, f"{cost} in {duration(self.seconds)}."]
        if self.dashboard:
            lines.append(f"Dashboard: {self.dashboard}")
        return plain("\n".join(lines))


@dataclass(kw_only=True)
class Check(Night):
    """A branch, compared with its merge base."""

    _metrics_are_of: ClassVar[str] = "base"

    base: str
    known: list[TipOutcome] = field(default_factory=list)
    """What fails on the base too, or is listed as failing."""
    flaky: list[TipOutcome] = field(default_factory=list)

    @property
    def worse(self) -> bool:
        return bool(self.regressions or self.broken)

    @property
    def verdict(self) -> str:
        if self.worse:
            return "something got worse"
        return "not tested in full" if self.problems else "nothing got worse"

    def to_json(self) -> Json:
        slower = [change.to_json() for change in self.of_kind("slowdown")]
        return super().to_json() | {"worse": self.worse, "slower": slower}

    def heading(self) -> str:
        return f"{short(self.tip)}, against its base {short(self.base)}: {self.verdict}."

    def changes_by_title(self) -> dict[str, list[CodeChange]]:
        return {
            "Broken build": self.of_kind("broken"),
            "Newly failing": self.of_kind("regression"),
            "Slower": self.of_kind("slowdown"),
            "Fixed": self.fixes,
        }

    def outcomes_by_title(self) -> dict[str, list[TipOutcome]]:
        return {"Known": self.known, "Flaky": self.flaky}

    def markdown(self) -> str:
        """Write a comment for the merge request."""
        return render("check.md", check=self, by_culprit=by_culprit, most=_MOST_IN_A_COMMENT)


def describe_outcomes(title: str, outcomes: Sequence[TipOutcome]) -> list[str]:
    items = [
        each.name if each.outcome == "flaky" else f"{each.name}: {_brief(each.symptom)}"
        for each in outcomes
    ]
    return ["", f"{title}:", *_listed(items, "  ")] if items else []


def _describe_culprit(title: str, changes: Sequence[CodeChange]) -> list[str]:
    result = changes[0].result
    first, *rest = headline(result)
    symptoms = [f"{change.name}: {_brief(change.result.symptom)}" for change in changes]
    command = [f"  {result.repeat_command}"] if result.repeat_command else []
    return ["", f"{title}: {first}", *rest, *_listed(symptoms, "  * "), *command]


def _describe_machine_change(change: MachineChange) -> list[str]:
    changed = change.changed or ["nothing that can be seen; the device may be wedged"]
    return [
        "",
        f"The machine changed, and not the code: {change.name}",
        f"  {short(change.commit)} too now ends in {_brief(change.symptom)}",
        *_listed(changed, "  changed: "),
    ]


def _brief(symptom: Symptom | None) -> str:
    return str(symptom)[:_LONGEST_SYMPTOM] if symptom else "no symptom"


def _listed(items: Sequence[str], lead: str) -> list[str]:
    shown = list(items[:_MOST_LISTED])
    if len(items) > _MOST_LISTED:
        shown.append(f"and {len(items) - _MOST_LISTED} more")
    return [f"{lead}{item}" for item in shown]
