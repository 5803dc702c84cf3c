"""The database in which a hunt keeps its nights, its tracks and its news."""

import json
import time
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from sys import intern
from typing import Literal, NamedTuple

from bisector.hunting.formats import FORMATS
from bisector.hunting.outcome import Summary
from bisector.hunting.records import ChangeKind, CodeChange, Invocation, MachineChange
from bisector.hunting.track import Group, Track
from bisector.storage import open_database

_IS_A_GROUP = "EXISTS (SELECT 1 FROM members WHERE track = id)"

NewsKind = ChangeKind | Literal["machine"]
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


class Row(NamedTuple):
    """The nights of a probe, of one of its tests, or of a group of them."""

    probe: str
    tests: list[str]
    cells: list[Cell]


class HuntDatabase:
    """A hunt's memory. A write is on the disk when its method returns or its transaction ends."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(exist_ok=True)
        self._database = open_database(path, FORMATS)
        self.night = 0
        """The number of the night that has begun."""

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN")
            yield

    def begin_night(self, tip: str, invocation: Invocation | None = None) -> None:
        query = "INSERT INTO nights (time, tip, invocation, status) VALUES (?, ?, ?, 'interrupted')"
        record = json.dumps(invocation.to_json()) if invocation else None
        self.night = self._database.execute(query, (time.time(), tip, record)).lastrowid or 0

    def start_of(self, night: int) -> tuple[float, Invocation | None]:
        """Say when the night began, and how if that was recorded."""
        query = "SELECT time, invocation FROM nights WHERE id = ?"
        began, record = self._database.execute(query, (night,)).fetchone()
        return began, Invocation.from_json(json.loads(record)) if record else None

    def end_night(self, status: str) -> None:
        self._database.execute("UPDATE nights SET status = ? WHERE id = ?", (status, self.night))

    def latest_nights(self, most: int) -> list[PastNight]:
        """Return the latest nights, oldest first."""
        query = "SELECT id, time, tip, status FROM nights ORDER BY id DESC LIMIT ?"
        return sorted(map(PastNight._make, self._database.execute(query, (most,))))

    def tracks(self, probe: str) -> dict[str, Track]:
        """Return a probe's tracks by the name of their test. Its own has the empty name."""
        query = f"SELECT test, record FROM tracks WHERE probe = ? AND NOT {_IS_A_GROUP}"
        rows = self._database.execute(query, (probe,))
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

    def groups(self, probe: str) -> list[Group]:
        query = f"SELECT id, record FROM tracks WHERE probe = ? AND {_IS_A_GROUP}"
        return [
            Group(Track.from_json(json.loads(record)), self._members(track))
            for track, record in self._database.execute(query, (probe,)).fetchall()
        ]

    def add_group(self, group: Group) -> None:
        self.save(group.track)
        track = self._id(group.track)
        rows = ((track, test) for test in group.tests)
        self._database.executemany("INSERT INTO members VALUES (?, ?)", rows)

    def remove_members(self, group: Group, tests: Set[str]) -> None:
        """Take tests out of the group. A group that has none left goes too."""
        execute, track = self._database.execute, self._id(group.track)
        rows = ((track, test) for test in tests)
        self._database.executemany("DELETE FROM members WHERE track = ? AND test = ?", rows)
        group.tests = [test for test in group.tests if test not in tests]
        if not group.tests:
            execute("DELETE FROM cells WHERE track = ?", (track,))
            execute("DELETE FROM tracks WHERE id = ?", (track,))

    def copy_track(self, track: Track, test: str) -> Track:
        """Give the test a track of its own, with the same history."""
        copy = replace(track, test=test)
        self.save(copy)
        query = "INSERT INTO cells SELECT ?, night, outcome, ratio FROM cells WHERE track = ?"
        self._database.execute(query, (self._id(copy), self._id(track)))
        return copy

    def grid(self, first_night: int) -> Iterator[Row]:
        """Yield each track that has run since `first_night`."""
        names = self._database.execute("SELECT id, probe, test FROM tracks ORDER BY probe, test")
        query = "SELECT night, outcome, ratio FROM cells WHERE track = ? AND night >= ?"
        for track, probe, test in names.fetchall():
            if cells := list(map(Cell._make, self._database.execute(query, (track, first_night)))):
                yield Row(probe, self._members(track) or [test], cells)

    def add_news(self, track: Track, change: CodeChange | MachineChange) -> None:
        kind, alone = "machine", False
        if isinstance(change, CodeChange):
            kind, alone = change.kind, change.alone
        self._database.execute(
            "INSERT INTO findings (track, kind, night, record, alone) VALUES (?, ?, ?, ?, ?)",
            (self._id(track), kind, self.night, json.dumps(change.to_json()), alone),
        )

    def has_open(self, track: Track, kind: NewsKind) -> bool:
        query = "SELECT 1 FROM findings WHERE track = ? AND kind = ? AND closed IS NULL"
        return self._database.execute(query, (self._id(track), kind)).fetchone() is not None

    def close_news(self, track: Track, kind: NewsKind) -> None:
        """Record that the track's open news of this kind went away tonight."""
        query = "UPDATE findings SET closed = ? WHERE track = ? AND kind = ? AND closed IS NULL"
        self._database.execute(query, (self.night, self._id(track), kind))

    def news(self, not_yet: Delivery | None = None) -> tuple[list[CodeChange], list[MachineChange]]:
        """Return all news, oldest first, or only what has not yet gone out in that way."""
        condition = f"WHERE NOT {not_yet}" if not_yet else ""
        query = f"SELECT kind, record, night, closed, alone FROM findings {condition} ORDER BY id"
        of_code, of_machine = [], []
        for kind, record, night, closed, alone in self._database.execute(query):
            fields = json.loads(record) | {"night": night, "closed": closed}
            if kind == "machine":
                of_machine.append(MachineChange.from_json(fields))
            else:
                of_code.append(CodeChange.from_json(fields | {"kind": kind, "alone": alone}))
        return of_code, of_machine

    def mark_all(self, delivery: Delivery) -> None:
        self._database.execute(f"UPDATE findings SET {delivery} = 1 WHERE NOT {delivery}")

    def _members(self, track: int) -> list[str]:
        rows = self._database.execute("SELECT test FROM members WHERE track = ?", (track,))
        return [intern(test) for (test,) in rows]

    def _id(self, track: Track) -> int | None:
        query = "SELECT id FROM tracks WHERE probe = ? AND test = ?"
        row = self._database.execute(query, (track.probe, track.test)).fetchone()
        return int(row[0]) if row else None
