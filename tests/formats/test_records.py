"""What a release stored is read, and written again, with the same keys and values."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from bisector.hunting.records import CodeChange, MachineChange
from bisector.hunting.track import Track
from bisector.model import Observation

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


def test_a_bisection_is_written_as_it_was_stored():
    for text in records("hunt", "findings"):
        stored = json.loads(text)
        written = CodeChange.from_json(stored).to_json()
        assert json.dumps({key: written[key] for key in written if key in stored}) == text
        assert not any(written[key] for key in written.keys() - stored.keys())


def test_a_track_is_written_as_it_was_stored():
    for text in records("hunt", "tracks"):
        assert json.dumps(Track.from_json(json.loads(text)).to_json()) == text


SYMPTOM = {
    "kind": "hang",
    "detail": "no end",
    "phase": "run",
    "code": None,
    "message": "",
    "declared": False,
    "class": "deadlock",
}


def test_a_track_with_unfinished_work_keeps_every_key():
    stored = {
        "probe": "suite",
        "test": "a",
        "since": "c1",
        "last": "c2",
        "seen": {"pass": 3},
        "pending": {
            "old": "c2",
            "new": "c3",
            "word": "hang|run||",
            "seen": {"hang|run||": 7},
            "alone": True,
            "symptom": SYMPTOM,
        },
        "before": {"since": "c4", "last": "c5", "seen": {"skip": 1}},
        "base": "c6",
        "level": "c7",
        "sound": "c8",
        "ranges": [["c7", "c3"]],
        "set_up": {"the kernel": "6.1"},
        "epoch": 2,
        "night": 9,
    }
    track = Track.from_json(stored)
    assert (track.metric.accepted, track.metric.before_slowdowns) == ("c7", "c8")
    assert track.to_json() == stored


def test_a_change_in_the_machine_keeps_every_key():
    stored = {"symptom": SYMPTOM, "commit": "c1", "changed": ["libc"], "probe": "a", "test": None}
    assert MachineChange.from_json(stored).to_json() == stored
