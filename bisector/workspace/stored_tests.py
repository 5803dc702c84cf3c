"""Keep the outcomes of a large suite once, and for each further run only what differs."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from sys import intern

TABLE = "CREATE TABLE results (digest TEXT PRIMARY KEY, first_test TEXT, content BLOB)"
"""Whole results have a `first_test`, by which later runs of the same suite find them."""

MOST_TESTS_IN_A_RUN = 50
"""The outcomes of a suite that is no larger than this are stored in each run's own record."""
_LARGEST_DIFFERENCE = 0.25
"""A run in which more than this share of the tests differ is stored whole."""


class _Amended(Mapping[str, str]):
    """Outcomes that are another run's, apart from a few. It copies none of them."""

    def __init__(self, base: Mapping[str, str], changes: Mapping[str, str | None]) -> None:
        """In `changes`, None stands for a test that this run does not have."""
        self._base = base
        self._changes = changes
        self._added = [name for name in changes if name not in base]
        gone = sum(outcome is None for outcome in changes.values())
        self._length = len(base) + len(self._added) - gone

    def __getitem__(self, name: str) -> str:
        outcome = self._changes[name] if name in self._changes else self._base[name]
        if outcome is None:
            raise KeyError(name)
        return outcome

    def __iter__(self) -> Iterator[str]:
        yield from (name for name in self._base if self._changes.get(name, "") is not None)
        yield from self._added

    def __len__(self) -> int:
        return self._length


class StoredTests:
    """The table `results` of a journal. Equal outcomes have one row, and one object in memory."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._read: dict[str, Mapping[str, str]] = {}

    def put(self, outcomes: Mapping[str, str]) -> str:
        """Store the outcomes, and return the name under which `get` finds them."""
        first_test = min(outcomes)
        query = "SELECT digest FROM results WHERE first_test = ? ORDER BY rowid DESC LIMIT 1"
        if row := self._database.execute(query, (first_test,)).fetchone():
            base = self.get(row[0])
            changes: dict[str, str | None] = dict.fromkeys(base.keys() - outcomes.keys())
            changes |= {name: now for name, now in outcomes.items() if base.get(name) != now}
            if len(changes) <= _LARGEST_DIFFERENCE * len(outcomes):
                return self._add(None, {"base": row[0], "outcomes": changes})
        return self._add(first_test, {"base": None, "outcomes": outcomes})

    def get(self, digest: str) -> Mapping[str, str]:
        if digest not in self._read:
            query = "SELECT content FROM results WHERE digest = ?"
            (content,) = self._database.execute(query, (digest,)).fetchone()
            record = json.loads(zlib.decompress(content))
            outcomes = record["outcomes"]
            if record["base"]:
                self._read[digest] = _Amended(self.get(record["base"]), outcomes)
            else:
                self._read[digest] = {intern(name): intern(now) for name, now in outcomes.items()}
        return self._read[digest]

    def _add(self, first_test: str | None, record: Mapping[str, object]) -> str:
        text = json.dumps(record, sort_keys=True).encode()
        digest = hashlib.sha256(text).hexdigest()
        row = digest, first_test, zlib.compress(text)
        self._database.execute("INSERT OR IGNORE INTO results VALUES (?, ?, ?)", row)
        return digest
