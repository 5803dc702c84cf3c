"""What a release stored is read, and written again, with the same keys and values."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from bisector.model import Observation
from bisector.result import Result

SAMPLE = Path(__file__).parent / "2"


def records(database, table):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript((SAMPLE / f"{database}.sql").read_text())
        texts = [text for (text,) in connection.execute(f"SELECT record FROM {table}")]
    assert texts
    return texts


def test_an_observation_is_written_as_it_was_stored():
    for text in records("journal", "observations"):
        assert json.dumps(Observation.from_json(json.loads(text)).to_json()) == text


def test_a_result_is_written_as_it_was_stored():
    for text in records("hunt", "findings"):
        stored = json.loads(text)
        del stored["probe"], stored["test"]
        assert json.dumps(Result.from_json(stored).to_json()) == json.dumps(stored)
