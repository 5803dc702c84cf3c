"""Every observation, on the disk before the next step is taken. The only verdicts are marks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bisector.model import Observation, Verdict
from bisector.storage import open_database

_FORMATS = [
    """
    CREATE TABLE observations (id INTEGER PRIMARY KEY, key TEXT, hash TEXT, record TEXT);
    CREATE INDEX by_key ON observations (key);
    CREATE TABLE marks (probe TEXT, hash TEXT, verdict TEXT, PRIMARY KEY (probe, hash))
    """,
    """
    CREATE TABLE doubts (id INTEGER PRIMARY KEY, host TEXT);
    CREATE TABLE incidents (host TEXT, key TEXT, kind TEXT);
    CREATE TABLE running (key TEXT, hash TEXT, boot TEXT)
    """,
]


class Doubt(NamedTuple):
    """A failure after which the device has not yet been seen to work."""

    key: str
    commit: str
    observation: Observation


class Journal:
    """Observations accumulate under their key."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, _FORMATS, renewable=True)
        self._read: dict[str, tuple[Observation, ...]] = {}
        self.drops = 0
        """How often observations were taken back in this sitting."""

    def close(self) -> None:
        self._database.close()

    def under(self, key: str) -> tuple[Observation, ...]:
        if key not in self._read:
            query = "SELECT record FROM observations WHERE key = ? ORDER BY id"
            rows = self._database.execute(query, (key,))
            self._read[key] = tuple(Observation.from_json(json.loads(row[0])) for row in rows)
        return self._read[key]

    def add(self, key: str, commit: str, observation: Observation, *, doubtful: bool) -> None:
        """A pass shows that the device works, and so clears the doubts about its host."""
        self.hold(key, observation)
        execute, host = self._database.execute, observation.host or ""
        with self._together():
            row = execute(
                "INSERT INTO observations (key, hash, record) VALUES (?, ?, ?)",
                (key, commit, json.dumps(observation.to_json())),
            ).lastrowid
            execute("DELETE FROM running")
            if observation.symptom.passed:
                execute("DELETE FROM doubts WHERE host = ?", (host,))
            elif doubtful:
                execute("INSERT INTO doubts VALUES (?, ?)", (row, host))

    def hold(self, key: str, observation: Observation) -> None:
        """Keep it for this sitting only, since it may be the machine's doing."""
        self._read[key] = (*self.under(key), observation)

    def mark(self, probe: str, commit: str, verdict: Verdict | None) -> None:
        self._database.execute("REPLACE INTO marks VALUES (?, ?, ?)", (probe, commit, verdict))

    def marks(self, probe: str) -> dict[str, Verdict]:
        query = "SELECT hash, verdict FROM marks WHERE probe = ? AND verdict NOT NULL"
        return dict(self._database.execute(query, (probe,)))

    def doubts(self, host: str) -> list[Doubt]:
        query = "SELECT key, hash, record FROM doubts JOIN observations USING (id) WHERE host = ?"
        rows = self._database.execute(f"{query} ORDER BY id", (host,))
        return [Doubt(key, at, Observation.from_json(json.loads(text))) for key, at, text in rows]

    def drop_doubts(self, host: str) -> None:
        """Take back what was observed since the device last worked."""
        with self._together():
            doubted = "SELECT id FROM doubts WHERE host = ?"
            self._database.execute(f"DELETE FROM observations WHERE id IN ({doubted})", (host,))
            self._database.execute("DELETE FROM doubts WHERE host = ?", (host,))
        self._read.clear()
        self.drops += 1

    def incident(self, host: str, key: str, kind: str) -> int:
        """Note that a run took the host or the device down. Returns how often this one has."""
        with self._together():
            self._database.execute("INSERT INTO incidents VALUES (?, ?, ?)", (host, key, kind))
            self._database.execute("DELETE FROM running")
        query = "SELECT count(*) FROM incidents WHERE key = ? AND kind = ?"
        return int(self._database.execute(query, (key, kind)).fetchone()[0])

    def has_had(self, host: str, kind: str) -> bool:
        query = "SELECT 1 FROM incidents WHERE host = ? AND kind = ?"
        return self._database.execute(query, (host, kind)).fetchone() is not None

    def begin(self, key: str, commit: str, boot: str) -> None:
        """Say which run starts, in case the machine does not survive it."""
        self._database.execute("REPLACE INTO running (rowid, key, hash, boot) VALUES (1, ?, ?, ?)",
                               (key, commit, boot))  # fmt: skip

    def end(self) -> None:
        self._database.execute("DELETE FROM running")

    def unfinished(self) -> tuple[str, str, str] | None:
        """What `begin` was last told, if that run never ended."""
        row: tuple[str, str, str] | None = self._database.execute(
            "SELECT * FROM running"
        ).fetchone()
        return row

    @contextmanager
    def _together(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN")
            yield
