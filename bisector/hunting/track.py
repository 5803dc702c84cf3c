"""What a hunt remembers about one probe, or about one test of a suite.

The keys in each `to_json` are stored in the hunt's database, so they never change.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bisector.model import Symptom


@dataclass(frozen=True)
class Behaviour:
    """The outcomes of a stretch of commits that all behaved alike."""

    since: str
    """The first tip of the stretch."""
    last: str
    """The latest tip of the stretch."""
    seen: Mapping[str, int] = field(default_factory=dict)
    """How often each outcome came. With more than one outcome, the probe is flaky."""

    def to_json(self) -> dict[str, Any]:
        return {"since": self.since, "last": self.last, "seen": dict(self.seen)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Behaviour:
        return cls(fields["since"], fields["last"], fields["seen"])


@dataclass(frozen=True)
class PendingBisection:
    """A change of outcome that has been confirmed, and not yet bisected."""

    old: str
    new: str
    outcome: str
    """The outcome that `new` shows and `old` does not."""
    seen: Mapping[str, int]
    """How often each outcome came at `new`."""
    alone: bool
    """Whether the test shows the outcome when it runs without the rest of its suite."""
    symptom: Symptom | None

    def to_json(self) -> dict[str, Any]:
        return {
            "old": self.old,
            "new": self.new,
            "word": self.outcome,
            "seen": dict(self.seen),
            "alone": self.alone,
            "symptom": self.symptom.to_json() if self.symptom else None,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> PendingBisection:
        return cls(
            old=fields["old"],
            new=fields["new"],
            outcome=fields["word"],
            seen=fields["seen"],
            alone=fields["alone"],
            symptom=Symptom.from_json(fields["symptom"]) if fields["symptom"] else None,
        )


@dataclass
class OutcomeHistory:
    """How a probe or a test has been passing and failing."""

    current: Behaviour
    pending: PendingBisection | None = None
    before_set_up_changed: Behaviour | None = None
    """This is kept in case the set-up changes back."""

    def advance(self, counts: Mapping[str, int], commit: str) -> None:
        """Record that the commit behaves like those before it."""
        seen = Counter(self.current.seen) + Counter(counts)
        self.current = Behaviour(self.current.since, commit, dict(seen))

    def restart(self, counts: Mapping[str, int], commit: str) -> None:
        """Record that the commit is the first to behave like this."""
        self.current = Behaviour(commit, commit, dict(counts))


@dataclass
class MetricHistory:
    """The commits that a probe's metric is held against."""

    accepted: str | None = None
    """The commit that the tip is compared with."""
    before_slowdowns: str | None = None
    """The commit that was accepted before the open slowdowns. It is None if none is open."""
    to_search: list[tuple[str, str]] = field(default_factory=list)
    """The older and the newer end of each range in which the metric may have moved."""


@dataclass
class ProbeSetUp:
    """What a probe's results depend on, besides the commit that is tested."""

    baseline: str | None = None
    """The commit that outputs are compared with, and that metrics are given as a ratio of."""
    parts: dict[str, str] = field(default_factory=dict)
    """A stamp of the recipe, the kernel and each library, from the last night that it ran."""
    epoch: int = 0
    """This goes up when the machine changes, so that older runs are not mixed with newer ones."""


@dataclass
class Track:
    """The stored history of a probe or a test. A test uses its probe's `metric` and `set_up`."""

    probe: str
    test: str
    """This is empty in the probe's own track."""
    outcomes: OutcomeHistory
    metric: MetricHistory = field(default_factory=MetricHistory)
    set_up: ProbeSetUp = field(default_factory=ProbeSetUp)
    last_night: int = 0
    """The number of the night on which it last ran."""

    @classmethod
    def starting_at(cls, tip: str, probe: str, test: str = "") -> Track:
        return cls(probe, test, OutcomeHistory(Behaviour(tip, tip)))

    @property
    def name(self) -> str:
        return full_name(self.probe, self.test)

    @property
    def seen(self) -> Mapping[str, int]:
        """How often each outcome has come since the behaviour last changed."""
        return self.outcomes.current.seen

    def to_json(self) -> dict[str, Any]:
        pending = self.outcomes.pending
        before = self.outcomes.before_set_up_changed
        return {
            "probe": self.probe,
            "test": self.test,
            **self.outcomes.current.to_json(),
            "pending": pending.to_json() if pending else None,
            "before": before.to_json() if before else None,
            "base": self.set_up.baseline,
            "level": self.metric.accepted,
            "sound": self.metric.before_slowdowns,
            "ranges": [[old, new] for old, new in self.metric.to_search],
            "set_up": self.set_up.parts,
            "epoch": self.set_up.epoch,
            "night": self.last_night,
        }

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Track:
        pending = PendingBisection.from_json(fields["pending"]) if fields["pending"] else None
        before = Behaviour.from_json(fields["before"]) if fields["before"] else None
        to_search = [(old, new) for old, new in fields["ranges"]]
        return cls(
            probe=fields["probe"],
            test=fields["test"],
            outcomes=OutcomeHistory(Behaviour.from_json(fields), pending, before),
            metric=MetricHistory(fields["level"], fields["sound"], to_search),
            set_up=ProbeSetUp(fields["base"], fields["set_up"], fields["epoch"]),
            last_night=fields["night"],
        )


@dataclass
class Group:
    """Tests of a large suite that share one track, since they have all had one outcome only."""

    track: Track
    tests: list[str]

    @property
    def outcome(self) -> str:
        (outcome,) = self.track.seen
        return outcome


def full_name(probe: str, test: str | None) -> str:
    return f"{probe}: {test}" if test else probe
