"""What a hunt remembers about one probe, or about one test of a suite.

These records are stored in the hunt's database, so their keys never change.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from bisector.hunting.outcome import PASS, Counts, StoredOutcome
from bisector.model import Symptom
from bisector.records import Record


@dataclass(frozen=True)
class Behaviour(Record):
    """The outcomes of a stretch of commits that all behaved alike, from `since` to `last`."""

    since: str
    last: str
    seen: Counts


@dataclass(frozen=True)
class PendingBisection(Record):
    """A change of outcome between two commits, which has not yet been bisected."""

    old: str
    new: str
    outcome: StoredOutcome = field(metadata={"alias": "word"})
    """The outcome that `new` shows and `old` does not."""
    seen: Counts
    """How often each outcome came at `new`."""
    alone: bool
    """Whether the test shows the outcome when it runs without the rest of its suite."""
    symptom: Symptom | None

    @property
    def kind(self) -> Literal["fix", "regression"]:
        return "fix" if self.outcome == PASS else "regression"


@dataclass
class Track(Record):
    """The history of a probe or a test. Only a probe's own has a metric and a set-up."""

    probe: str
    test: str
    """This is empty in the probe's own track."""
    since: str
    """The first tip that behaved as the latest one did."""
    last: str
    """The latest tip."""
    seen: Counts = field(default_factory=dict)
    """How often each outcome came on those tips. With more than one outcome, it is flaky."""
    pending: PendingBisection | None = None
    before_set_up_changed: Behaviour | None = field(default=None, metadata={"alias": "before"})
    """This is kept in case the set-up changes back."""
    baseline: str | None = field(default=None, metadata={"alias": "base"})
    """The commit that outputs are compared with, and that metrics are given as a ratio of."""
    accepted: str | None = field(default=None, metadata={"alias": "level"})
    """The commit that the tip's metric is compared with."""
    before_slowdowns: str | None = field(default=None, metadata={"alias": "sound"})
    """The commit that was accepted before the open slowdowns. It is None if none is open."""
    to_search: list[tuple[str, str]] = field(default_factory=list, metadata={"alias": "ranges"})
    """The older and the newer end of each range in which the metric may have moved."""
    set_up: dict[str, str] = field(default_factory=dict)
    """A stamp of the recipe, the kernel and each library, from the last night that it ran."""
    epoch: int = 0
    """This goes up when the machine changes, so that older runs are not mixed with newer ones."""
    last_night: int = field(default=0, metadata={"alias": "night"})
    """The number of the night on which it last ran."""

    @classmethod
    def starting_at(cls, tip: str, probe: str, test: str = "") -> "Track":
        return cls(probe, test, since=tip, last=tip, baseline=None if test else tip)

    @property
    def name(self) -> str:
        return full_name(self.probe, self.test)

    @property
    def usual(self) -> Behaviour:
        return Behaviour(self.since, self.last, self.seen)

    def advance(self, counts: Counts, commit: str) -> None:
        """Record that the commit behaves like those before it."""
        self.last, self.seen = commit, Counter(self.seen) + Counter(counts)

    def restart(self, counts: Counts, commit: str) -> None:
        """Record that the commit is the first to behave like this."""
        self.since, self.last, self.seen = commit, commit, counts


@dataclass
class Group:
    """Tests of a large suite that share one track, since they have all had one outcome only."""

    track: Track
    tests: list[str]


def full_name(probe: str, test: str | None) -> str:
    return f"{probe}: {test}" if test else probe
