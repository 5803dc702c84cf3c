"""What a hunt remembers from night to night."""

import json
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

from bisector.storage import open_database

_FORMATS = [
    """
    CREATE TABLE nights (id INTEGER PRIMARY KEY, time REAL, tip TEXT, status TEXT);
    CREATE TABLE tracks (id INTEGER PRIMARY KEY, probe TEXT, test TEXT, record TEXT,
                         UNIQUE (probe, test));
    CREATE TABLE cells (track INTEGER, night INTEGER, outcome TEXT, ratio REAL,
                        PRIMARY KEY (track, night)) WITHOUT ROWID;
    CREATE TABLE findings (id INTEGER PRIMARY KEY, track INTEGER, kind TEXT, night INTEGER,
                           closed INTEGER, reported INTEGER DEFAULT 0, notified INTEGER DEFAULT 0,
                           record TEXT);
    CREATE INDEX by_track ON findings (track)
    """
]

FindingKind = Literal["regression", "slowdown", "fix", "machine", "broken"]


class Pending(TypedDict):
    """`new` shows `word`, as often as `seen` says, and `old` does not."""

    old: str
    new: str
    word: str
    seen: dict[str, int]
    alone: bool
    """The test shows it without the rest of its suite."""
    symptom: dict[str, Any] | None


class Before(TypedDict):
    since: str
    last: str
    seen: dict[str, int]


@dataclass
class Track:
    """One probe, or one test of a suite, through the nights."""

    probe: str
    test: str
    since: str
    """The first tip that behaved as `seen` says."""
    last: str
    """The latest such tip."""
    seen: dict[str, int] = field(default_factory=dict)
    """How often each outcome came. With more than one, it is flaky."""
    pending: Pending | None = None
    """A change that is established, and whose bisection is not finished."""
    before: Before | None = None
    """How it stood before its set-up changed, in case it changes back."""
    base: str | None = None
    """The build that outputs and metrics are compared with."""
    level: str | None = None
    """The build whose metric has been accepted."""
    sound: str | None = None
    """The accepted build from before the slowdowns that are open."""
    ranges: list[list[str]] = field(default_factory=list)
    """Where the metric may have moved, and that are still to be searched."""
    set_up: dict[str, str] = field(default_factory=dict)
    """The recipe, the kernel and the libraries, when the probe was last settled."""
    epoch: int = 0
    """Goes up when the machine changes, so that older runs are not mixed with newer ones."""
    night: int = 0
    """When it last ran."""

    @property
    def name(self) -> str:
        return f"{self.probe}: {self.test}" if self.test else self.probe

    def advance(self, counts: Mapping[str, int], commit: str) -> None:
        """The commit behaves as those before it."""
        self.seen, self.last = dict(Counter(self.seen) + Counter(counts)), commit

    def restart(self, counts: Mapping[str, int], commit: str) -> None:
        """The commit is the first to behave like this."""
        self.seen, self.since, self.last = dict(counts), commit, commit


@dataclass(frozen=True)
class Finding:
    id: int
    kind: FindingKind
    night: int
    closed: int | None
    record: dict[str, Any]


class State:
    """Every change is on the disk when its method returns, or when `together` ends."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, _FORMATS)
        self.night = 0

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN")
            yield

    def begin(self, tip: str) -> None:
        query = "INSERT INTO nights (time, tip, status) VALUES (?, ?, 'interrupted')"
        self.night = self._database.execute(query, (time.time(), tip)).lastrowid or 0

    def end(self, status: str) -> None:
        self._database.execute("UPDATE nights SET status = ? WHERE id = ?", (status, self.night))

    def tracks(self, probe: str) -> dict[str, Track]:
        """By test. The probe's own has the empty name."""
        rows = self._database.execute("SELECT test, record FROM tracks WHERE probe = ?", (probe,))
        return {test: Track(**json.loads(record)) for test, record in rows}

    def keep(self, track: Track) -> None:
        self._database.execute(
            "INSERT INTO tracks (probe, test, record) VALUES (?, ?, ?) "
            "ON CONFLICT (probe, test) DO UPDATE SET record = excluded.record",
            (track.probe, track.test, json.dumps(vars(track))),
        )

    def cell(self, track: Track, outcome: str, ratio: float | None = None) -> None:
        values = self._id(track), self.night, outcome, ratio
        self._database.execute("REPLACE INTO cells VALUES (?, ?, ?, ?)", values)

    def add(self, track: Track, kind: FindingKind, record: dict[str, Any]) -> None:
        record = {**record, "probe": track.probe, "test": track.test or None}
        self._database.execute(
            "INSERT INTO findings (track, kind, night, record) VALUES (?, ?, ?, ?)",
            (self._id(track), kind, self.night, json.dumps(record)),
        )

    def is_open(self, track: Track, kind: FindingKind) -> bool:
        query = "SELECT 1 FROM findings WHERE track = ? AND kind = ? AND closed IS NULL"
        return self._database.execute(query, (self._id(track), kind)).fetchone() is not None

    def shut(self, track: Track, kind: FindingKind) -> None:
        query = "UPDATE findings SET closed = ? WHERE track = ? AND kind = ? AND closed IS NULL"
        self._database.execute(query, (self.night, self._id(track), kind))

    def findings(self, unless: Literal["reported", "notified", "0"] = "0") -> list[Finding]:
        query = f"SELECT id, kind, night, closed, record FROM findings WHERE NOT {unless}"
        rows = self._database.execute(f"{query} ORDER BY id")
        return [
            Finding(n, kind, at, closed, json.loads(text)) for n, kind, at, closed, text in rows
        ]

    def mark_all(self, flag: Literal["reported", "notified"]) -> None:
        self._database.execute(f"UPDATE findings SET {flag} = 1 WHERE NOT {flag}")

    def nights(self, most: int) -> list[tuple[int, float, str, str]]:
        """The latest ones, oldest first: number, time, tip and status."""
        query = "SELECT * FROM nights ORDER BY id DESC LIMIT ?"
        return self._database.execute(query, (most,)).fetchall()[::-1]

    def rows(self, first: int) -> Iterator[tuple[str, str, list[tuple[int, str, float | None]]]]:
        """Each track's probe and test, with its night, outcome and ratio from night `first` on."""
        names = self._database.execute("SELECT id, probe, test FROM tracks ORDER BY probe, test")
        query = "SELECT night, outcome, ratio FROM cells WHERE track = ? AND night >= ?"
        for track, probe, test in names.fetchall():
            if cells := self._database.execute(query, (track, first)).fetchall():
                yield probe, test, cells

    def _id(self, track: Track) -> int | None:
        query = "SELECT id FROM tracks WHERE probe = ? AND test = ?"
        row = self._database.execute(query, (track.probe, track.test)).fetchone()
        return row and int(row[0])
