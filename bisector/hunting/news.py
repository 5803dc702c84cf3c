"""What one night found, as data and as text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from bisector.hunting.outcome import PASS, brief, outcome, symptom_of
from bisector.hunting.state import Finding, Track
from bisector.model import Observation, Symptom
from bisector.report.terminal import headline
from bisector.result import RESULT_FORMAT, Result
from bisector.text import counted, duration, plain, short

_MOST_LISTED = 30
Record = dict[str, Any]


@dataclass
class Tonight:
    """Gathered while the night goes on."""

    tip: str
    outcomes: list[Record] = field(default_factory=list)
    metrics: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    culprits: list[str] = field(default_factory=list)

    def saw(self, track: Track, counts: Counter[str], runs: Sequence[Observation]) -> None:
        run = min(runs, key=lambda each: outcome(each, track.test) in (PASS, None))
        word = brief(counts) if len(track.seen) < 2 else "flaky"
        symptom = run.symptom if word == "skip" and not track.test else symptom_of(run, track.test)
        self.outcomes.append(
            {"probe": track.probe, "test": track.test or None, "outcome": word}
            | {"symptom": symptom.to_json(), "seconds": 0.0 if track.test else run.seconds}
        )


def name_of(record: Record) -> str:
    return ": ".join(filter(None, (record["probe"], record["test"])))


@dataclass(frozen=True)
class Night:
    """Each regression and fix is a bisection's JSON, with its `probe` and `test`."""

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

    @staticmethod
    def news(findings: Sequence[Finding]) -> Record:
        """The fields that hold these findings."""

        def of(*kinds: str) -> tuple[Record, ...]:
            return tuple(finding.record for finding in findings if finding.kind in kinds)

        fields: Record = {"regressions": of("regression", "slowdown"), "fixes": of("fix")}
        return fields | {"machine_changes": of("machine"), "broken": [None, *of("broken")][-1]}

    @property
    def status(self) -> Literal["new", "incomplete", "quiet"]:
        if self.regressions or self.fixes or self.machine_changes or self.broken:
            return "new"
        return "incomplete" if self.problems else "quiet"

    @property
    def failing(self) -> list[Record]:
        return [record for record in self.outcomes if record["outcome"] == "fail"]

    def to_json(self) -> Record:
        groups = [
            {"culprit": group[0]["culprit"], "probes": [name_of(record) for record in group]}
            for group in grouped(self.regressions)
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
        }

    def __str__(self) -> str:
        words = {"new": "news", "incomplete": "not tested in full", "quiet": "nothing new"}
        lines = [f"Night {self.number}, at {short(self.tip)}: {words[self.status]}."]
        lines += [f"  {problem}" for problem in self.problems]
        titled = [("Regression", self.regressions), ("Fix", self.fixes)]
        for title, records in (*titled, ("Broken build", [self.broken] if self.broken else [])):
            for group in grouped(records):
                first, *rest = headline(Result.from_json(group[0]))
                lines += ["", f"{title}: {first}", *rest]
                lines += _listed([f"{name_of(r)}: {_symptom(r)}" for r in group], "  * ")
                lines += [f"  {command}" for command in [group[0]["repeat_command"]] if command]
        for record in self.machine_changes[:_MOST_LISTED]:
            lines += ["", f"The machine changed, and not the code: {name_of(record)}"]
            lines += [f"  {short(record['commit'])} too now ends in {_symptom(record)}"]
            nothing = "nothing that can be seen; the device may be wedged"
            lines += _listed(record["changed"] or [nothing], "  changed: ")
        known = [f"{name_of(record)}: {_symptom(record)}" for record in self.failing]
        flaky = [name_of(record) for record in self.outcomes if record["outcome"] == "flaky"]
        ratios = [f"{name}: {ratio:.3f} of the baseline" for name, ratio in self.metrics.items()]
        for title, items in (("Failing", known), ("Flaky", flaky), ("Metrics", ratios)):
            lines += ["", f"{title}:", *_listed(items, "  ")] if items else []
        cost = f"{counted(self.builds, 'build')} and {counted(self.runs, 'probe run')}"
        lines += ["", *self.notes, f"{cost} in {duration(self.seconds)}."]
        return plain("\n".join([*lines, f"Dashboard: {self.dashboard}"]))


def grouped(records: Sequence[Record]) -> list[list[Record]]:
    """Those with the same culprit, or the same candidates, together."""
    groups: dict[object, list[Record]] = {}
    for n, record in enumerate(records):
        groups.setdefault(tuple(record["candidates"]) or n, []).append(record)
    return list(groups.values())


def _symptom(record: Record) -> str:
    return str(Symptom.from_json(record["symptom"]))[:300] if record["symptom"] else "no symptom"


def _listed(items: Sequence[str], lead: str) -> list[str]:
    more = [f"and {len(items) - _MOST_LISTED} more"] * (len(items) > _MOST_LISTED)
    return [f"{lead}{item}" for item in (*items[:_MOST_LISTED], *more)]
