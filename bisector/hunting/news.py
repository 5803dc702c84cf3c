"""What one night found, as data and as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from bisector.hunting.records import (
    CodeChange,
    MachineChange,
    NewsItem,
    NewsKind,
    TipOutcome,
    by_culprit,
)
from bisector.model import Symptom
from bisector.outputs.terminal import headline
from bisector.result import RESULT_FORMAT
from bisector.text import counted, duration, plain, short

# One commit can break thousands of tests. The text is cut short, and the JSON has everything.
_MOST_LISTED = 30
_LONGEST_SYMPTOM = 300

_HEADLINES = {"new": "news", "incomplete": "not tested in full", "quiet": "nothing new"}

FailOn = Literal["new", "open", "regressions"]
Record = dict[str, Any]
"""The JSON of one of the classes in `records`. The public API gives these as mappings."""


@dataclass(frozen=True)
class Night:
    """A night's result. A regression or a fix is a bisection's JSON, with `probe` and `test`."""

    number: int
    tip: str
    regressions: tuple[Record, ...] = ()
    fixes: tuple[Record, ...] = ()
    machine_changes: tuple[Record, ...] = ()
    broken: Record | None = None
    """The bisection of a tip that does not build, on the first night that it does not."""
    problems: tuple[str, ...] = ()
    """Why the tip was not tested in full."""
    outcomes: tuple[Record, ...] = ()
    metrics: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    builds: int = 0
    runs: int = 0
    seconds: float = 0.0
    dashboard: str | None = None
    open_regressions: tuple[Record, ...] = ()
    """The `probe`, `test`, `culprit` and `night` of each fault that is not yet fixed."""

    @staticmethod
    def news(findings: Sequence[NewsItem]) -> Record:
        """Sort the items into the four fields of a Night that hold news."""

        def records(*kinds: NewsKind) -> tuple[Record, ...]:
            return tuple(item.change.to_json() for item in findings if item.kind in kinds)

        broken = records("broken")
        return {
            "regressions": records("regression", "slowdown"),
            "fixes": records("fix"),
            "machine_changes": records("machine"),
            "broken": broken[-1] if broken else None,
        }

    @property
    def status(self) -> Literal["new", "incomplete", "quiet"]:
        if self.regressions or self.fixes or self.machine_changes or self.broken:
            return "new"
        return "incomplete" if self.problems else "quiet"

    @property
    def failing(self) -> list[Record]:
        return [record for record in self.outcomes if record["outcome"] == "fail"]

    def fails(self, on: FailOn = "new") -> bool:
        """Say whether the night is red. One that did not test the tip in full always is."""
        if self.problems or self.regressions or self.broken:
            return True
        if on == "open":
            return bool(self.open_regressions)
        return on == "new" and self.status != "quiet"

    def to_json(self) -> Record:
        groups = [
            {"culprit": group[0].result.culprit, "probes": [change.name for change in group]}
            for group in by_culprit([CodeChange.from_json(each) for each in self.regressions])
        ]
        return {
            "format": RESULT_FORMAT,
            "status": self.status,
            "number": self.number,
            "tip": self.tip,
            "regressions": list(self.regressions),
            "fixes": list(self.fixes),
            "machine_changes": list(self.machine_changes),
            "broken": self.broken,
            "problems": list(self.problems),
            "outcomes": list(self.outcomes),
            "metrics": self.metrics,
            "notes": list(self.notes),
            "builds": self.builds,
            "runs": self.runs,
            "seconds": self.seconds,
            "dashboard": self.dashboard,
            "groups": groups,
            "failing": self.failing,
            "open": list(self.open_regressions),
        }

    def __str__(self) -> str:
        lines = [f"Night {self.number}, at {short(self.tip)}: {_HEADLINES[self.status]}."]
        lines += [f"  {problem}" for problem in self.problems]
        lines += describe_code_changes("Regression", self.regressions)
        lines += describe_code_changes("Fix", self.fixes)
        if self.broken:
            lines += describe_code_changes("Broken build", [self.broken])
        for record in self.machine_changes[:_MOST_LISTED]:
            lines += _describe_machine_change(MachineChange.from_json(record))

        lines += describe_outcomes("Failing", self.failing)
        lines += describe_outcomes("Flaky", [o for o in self.outcomes if o["outcome"] == "flaky"])
        if self.metrics:
            ratios = [f"{name}: {n:.3f} of the baseline" for name, n in self.metrics.items()]
            lines += ["", "Metrics:", *_listed(ratios, "  ")]

        cost = f"{counted(self.builds, 'build')} and {counted(self.runs, 'probe run')}"
        lines += ["", *self.notes, f"{cost} in {duration(self.seconds)}."]
        return plain("\n".join([*lines, f"Dashboard: {self.dashboard}"]))


def describe_code_changes(title: str, records: Sequence[Record]) -> list[str]:
    lines = []
    for group in by_culprit([CodeChange.from_json(record) for record in records]):
        result = group[0].result
        first, *rest = headline(result)
        lines += ["", f"{title}: {first}", *rest]
        symptoms = [f"{change.name}: {_brief(change.result.symptom)}" for change in group]
        lines += _listed(symptoms, "  * ")
        if result.repeat_command:
            lines.append(f"  {result.repeat_command}")
    return lines


def describe_outcomes(title: str, records: Sequence[Record]) -> list[str]:
    items = [
        outcome.name if outcome.summary == "flaky" else f"{outcome.name}: {_brief(outcome.symptom)}"
        for outcome in map(TipOutcome.from_json, records)
    ]
    return ["", f"{title}:", *_listed(items, "  ")] if items else []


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
