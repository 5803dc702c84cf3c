"""Every observation, on the disk before the next step is taken. The only verdicts are marks."""

import json
from pathlib import Path

from bisector.model import Observation, Verdict
from bisector.storage import open_database

FORMAT = 1
_SCHEMA = """
CREATE TABLE observations (id INTEGER PRIMARY KEY, key TEXT, hash TEXT, record TEXT);
CREATE INDEX by_key ON observations (key);
CREATE TABLE marks (probe TEXT, hash TEXT, verdict TEXT, PRIMARY KEY (probe, hash))
"""


class Journal:
    """Observations accumulate under their key."""

    def __init__(self, path: Path) -> None:
        self._database = open_database(path, FORMAT, _SCHEMA)
        self._read: dict[str, tuple[Observation, ...]] = {}

    def close(self) -> None:
        self._database.close()

    def under(self, key: str) -> tuple[Observation, ...]:
        if key not in self._read:
            query = "SELECT record FROM observations WHERE key = ? ORDER BY id"
            rows = self._database.execute(query, (key,))
            self._read[key] = tuple(Observation.from_json(json.loads(row[0])) for row in rows)
        return self._read[key]

    def add(self, key: str, commit: str, observation: Observation) -> None:
        self.hold(key, observation)
        self._database.execute(
            "INSERT INTO observations (key, hash, record) VALUES (?, ?, ?)",
            (key, commit, json.dumps(observation.to_json())),
        )

    def mark(self, probe: str, commit: str, verdict: Verdict | None) -> None:
        self._database.execute("REPLACE INTO marks VALUES (?, ?, ?)", (probe, commit, verdict))

    def marks(self, probe: str) -> dict[str, Verdict]:
        query = "SELECT hash, verdict FROM marks WHERE probe = ? AND verdict NOT NULL"
        return dict(self._database.execute(query, (probe,)))

    def hold(self, key: str, observation: Observation) -> None:
        """Keep it for this sitting only, since it may be the machine's doing."""
        self._read[key] = (*self.under(key), observation)
