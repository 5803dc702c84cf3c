"""The database in which a hunt keeps its nights, its tracks and its news."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from bisector.hunting.outcome import Summary
from bisector.hunting.records import CodeChange, MachineChange, NewsItem, NewsKind
from bisector.hunting.track import Track, full_name
from bisector.result import Result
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

Delivery = Literal["reported", "notified"]
"""The two ways in which news goes out: in a night's result, and to the `notify` command."""


class PastNight(NamedTuple):
    number: int
    time: float
    tip: str
    status: str


class Cell(NamedTuple):
    """One track on one night, in the dashboard's grid."""

    night: int
    summary: Summary
    ratio: float | None
    """The metric, divided by the baseline's."""


class HuntDatabase:
    """A hunt's memory. A write is on the disk when its method returns or its transaction ends."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, _FORMATS)
        self.night = 0
        """The number of the night that has begun."""

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN")
            yield

    def begin_night(self, tip: str) -> None:
        query = "INSERT INTO nights (time, tip, status) VALUES (?, ?, 'interrupted')"
        self.night = self._database.execute(query, (time.time(), tip)).lastrowid or 0

    def end_night(self, status: str) -> None:
        self._database.execute("UPDATE nights SET status = ? WHERE id = ?", (status, self.night))

    def latest_nights(self, most: int) -> list[PastNight]:
        """Return the latest nights, oldest first."""
        query = "SELECT id, time, tip, status FROM nights ORDER BY id DESC LIMIT ?"
        return sorted(map(PastNight._make, self._database.execute(query, (most,))))

    def tracks(self, probe: str) -> dict[str, Track]:
        """Return a probe's tracks by the name of their test. Its own has the empty name."""
        rows = self._database.execute("SELECT test, record FROM tracks WHERE probe = ?", (probe,))
        return {test: Track.from_json(json.loads(record)) for test, record in rows}

    def save(self, track: Track) -> None:
        self._database.execute(
            "INSERT INTO tracks (probe, test, record) VALUES (?, ?, ?) "
            "ON CONFLICT (probe, test) DO UPDATE SET record = excluded.record",
            (track.probe, track.test, json.dumps(track.to_json())),
        )

    def set_cell(self, track: Track, summary: Summary, ratio: float | None = None) -> None:
        values = self._id(track), self.night, summary, ratio
        self._database.execute("REPLACE INTO cells VALUES (?, ?, ?, ?)", values)

    def grid(self, first_night: int) -> Iterator[tuple[str, list[Cell]]]:
        """Yield the name and the cells of each track that has run since `first_night`."""
        names = self._database.execute("SELECT id, probe, test FROM tracks ORDER BY probe, test")
        query = "SELECT night, outcome, ratio FROM cells WHERE track = ? AND night >= ?"
        for track, probe, test in names.fetchall():
            if cells := list(map(Cell._make, self._database.execute(query, (track, first_night)))):
                yield full_name(probe, test), cells

    def add_bisection(self, track: Track, kind: NewsKind, result: Result) -> None:
        self.add_news(track, kind, CodeChange(track.probe, track.test or None, result))

    def add_news(self, track: Track, kind: NewsKind, change: CodeChange | MachineChange) -> None:
        self._database.execute(
            "INSERT INTO findings (track, kind, night, record) VALUES (?, ?, ?, ?)",
            (self._id(track), kind, self.night, json.dumps(change.to_json())),
        )

    def has_open(self, track: Track, kind: NewsKind) -> bool:
        query = "SELECT 1 FROM findings WHERE track = ? AND kind = ? AND closed IS NULL"
        return self._database.execute(query, (self._id(track), kind)).fetchone() is not None

    def close_news(self, track: Track, kind: NewsKind) -> None:
        """Record that the track's open news of this kind went away tonight."""
        query = "UPDATE findings SET closed = ? WHERE track = ? AND kind = ? AND closed IS NULL"
        self._database.execute(query, (self.night, self._id(track), kind))

    def news(self, not_yet: Delivery | None = None) -> list[NewsItem]:
        """Return all news, oldest first, or only what has not yet gone out in that way."""
        condition = f"WHERE NOT {not_yet}" if not_yet else ""
        query = f"SELECT kind, record, night, closed FROM findings {condition} ORDER BY id"
        items = []
        for kind, record, night, closed in self._database.execute(query):
            read = MachineChange.from_json if kind == "machine" else CodeChange.from_json
            items.append(NewsItem(kind, read(json.loads(record)), night, closed))
        return items

    def mark_all(self, delivery: Delivery) -> None:
        self._database.execute(f"UPDATE findings SET {delivery} = 1 WHERE NOT {delivery}")

    def _id(self, track: Track) -> int | None:
        query = "SELECT id FROM tracks WHERE probe = ? AND test = ?"
        row = self._database.execute(query, (track.probe, track.test)).fetchone()
        return int(row[0]) if row else None
