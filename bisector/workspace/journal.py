"""Every observation, on the disk before the next step is taken. The only verdicts are marks."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from bisector.model import Observation, Verdict
from bisector.storage import open_database
from bisector.workspace import stored_tests

Incident = Literal["wedge", "death"]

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
    stored_tests.TABLE,
    """
    ALTER TABLE marks ADD COLUMN files TEXT;
    ALTER TABLE marks ADD COLUMN search TEXT
    """,
]


class UnconfirmedFailure(NamedTuple):
    """A failure after which the device has not yet been seen to work."""

    key: str
    commit: str
    observation: Observation


class Mark(NamedTuple):
    """A person's verdict on a commit."""

    commit: str
    verdict: Verdict | None
    files: str | None
    """Identifies the probe's files when the mark was made."""
    search: str | None
    """Identifies the search that first used it."""


class StartedRun(NamedTuple):
    """A run, and the machine's boot id when it began."""

    key: str
    commit: str
    boot: str


class Journal:
    """Observations accumulate under their key."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, _FORMATS, renewable=True)
        self._tests = stored_tests.StoredTests(self._database)
        self._read: dict[str, tuple[Observation, ...]] = {}
        self.drops = 0
        """How often observations were taken back in this invocation."""

    def close(self) -> None:
        self._database.close()

    def under(self, key: str) -> tuple[Observation, ...]:
        if key not in self._read:
            query = "SELECT record FROM observations WHERE key = ? ORDER BY id"
            rows = self._database.execute(query, (key,))
            self._read[key] = tuple(self._observation(text) for (text,) in rows.fetchall())
        return self._read[key]

    def add(self, key: str, commit: str, observation: Observation, *, unconfirmed: bool) -> None:
        """Record a run. A pass shows that the device works, and so confirms earlier failures."""
        self.hold(key, observation)
        execute = self._database.execute
        host = observation.host or ""
        with self._together():
            row = execute(
                "INSERT INTO observations (key, hash, record) VALUES (?, ?, ?)",
                (key, commit, self._record(observation)),
            ).lastrowid
            execute("DELETE FROM running")
            if observation.symptom.passed:
                execute("DELETE FROM doubts WHERE host = ?", (host,))
            elif unconfirmed:
                execute("INSERT INTO doubts VALUES (?, ?)", (row, host))

    def hold(self, key: str, observation: Observation) -> None:
        """Keep a run for this invocation only, since it may be the machine's doing."""
        self._read[key] = (*self.under(key), observation)

    def mark(self, probe: str, mark: Mark) -> None:
        self._database.execute("REPLACE INTO marks VALUES (?, ?, ?, ?, ?)", (probe, *mark))

    def marks(self, probe: str) -> list[Mark]:
        query = "SELECT hash, verdict, files, search FROM marks WHERE probe = ? ORDER BY hash"
        return [Mark(*row) for row in self._database.execute(query, (probe,))]

    def unconfirmed_failures(self, host: str) -> list[UnconfirmedFailure]:
        query = "SELECT key, hash, record FROM doubts JOIN observations USING (id) WHERE host = ?"
        rows = self._database.execute(f"{query} ORDER BY id", (host,))
        return [UnconfirmedFailure(key, at, self._observation(text)) for key, at, text in rows]

    def drop_unconfirmed(self, host: str) -> None:
        """Take back what was observed since the device last worked."""
        with self._together():
            doubted = "SELECT id FROM doubts WHERE host = ?"
            self._database.execute(f"DELETE FROM observations WHERE id IN ({doubted})", (host,))
            self._database.execute("DELETE FROM doubts WHERE host = ?", (host,))
        self._read.clear()
        self.drops += 1

    def drop(self, keys: Iterable[str]) -> None:
        """Take back all runs under these keys."""
        rows = [(key,) for key in keys]
        with self._together():
            of_key = "SELECT id FROM observations WHERE key = ?"
            self._database.executemany(f"DELETE FROM doubts WHERE id IN ({of_key})", rows)
            self._database.executemany("DELETE FROM observations WHERE key = ?", rows)
        self._read.clear()
        self.drops += 1

    def add_incident(self, host: str, key: str, kind: Incident) -> int:
        """Note that a run took the host or the device down. Returns how often this one has."""
        with self._together():
            self._database.execute("INSERT INTO incidents VALUES (?, ?, ?)", (host, key, kind))
            self._database.execute("DELETE FROM running")
        query = "SELECT count(*) FROM incidents WHERE key = ? AND kind = ?"
        return int(self._database.execute(query, (key, kind)).fetchone()[0])

    def incidents(self, key: str) -> int:
        """Count how often this run took the host or the device down."""
        query = "SELECT count(*) FROM incidents WHERE key = ?"
        return int(self._database.execute(query, (key,)).fetchone()[0])

    def has_had(self, host: str, kind: Incident) -> bool:
        query = "SELECT 1 FROM incidents WHERE host = ? AND kind = ?"
        return self._database.execute(query, (host, kind)).fetchone() is not None

    def begin_run(self, key: str, commit: str, boot: str) -> None:
        """Say which run starts, in case the machine does not survive it."""
        query = "REPLACE INTO running (rowid, key, hash, boot) VALUES (1, ?, ?, ?)"
        self._database.execute(query, (key, commit, boot))

    def end_run(self) -> None:
        self._database.execute("DELETE FROM running")

    def unfinished_run(self) -> StartedRun | None:
        """Give the run that was begun and never ended, if there is one."""
        row = self._database.execute("SELECT key, hash, boot FROM running").fetchone()
        return StartedRun(*row) if row else None

    def _record(self, observation: Observation) -> str:
        if len(observation.tests) <= stored_tests.MOST_TESTS_IN_A_RUN:
            return json.dumps(observation.to_json())
        results = self._tests.put(observation.tests)
        return json.dumps(replace(observation, tests={}).to_json() | {"results": results})

    def _observation(self, text: str) -> Observation:
        record = json.loads(text)
        observation = Observation.from_json(record)
        if "results" in record:
            return replace(observation, tests=self._tests.get(record["results"]))
        return observation

    @contextmanager
    def _together(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN")
            yield
