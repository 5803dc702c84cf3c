"""What a release stored is read, and written again, with the same keys and values."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

import pytest

from bisector.errors import SetupError
from bisector.hunting.records import CodeChange, MachineChange
from bisector.hunting.track import Track
from bisector.model import Commit, Kind, Observation, Status, Symptom
from bisector.result import Result, Step
from bisector.storage import read_record, write_record
from bisector.toolchains.lock_file import LockFile

SAMPLE = Path(__file__).parent / "2"


def records(database, table):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript((SAMPLE / f"{database}.sql").read_text())
        texts = [text for (text,) in connection.execute(f"SELECT record FROM {table}")]
    assert texts
    return texts


def is_kept(stored, written):
    """Say whether all that was stored is there, and whatever has been added is empty."""
    if isinstance(stored, list):
        return len(stored) == len(written) and all(map(is_kept, stored, written))
    if not isinstance(stored, dict):
        return stored == written
    added = [written[key] for key in written.keys() - stored.keys()]
    return not any(added) and all(is_kept(value, written[key]) for key, value in stored.items())


def test_an_observation_is_written_as_it_was_stored():
    for text in records("journal", "observations"):
        assert is_kept(json.loads(text), Observation.from_json(json.loads(text)).to_json())


def test_a_bisection_is_written_as_it_was_stored():
    for text in records("hunt", "findings"):
        stored = json.loads(text)
        assert is_kept(stored, CodeChange.from_json(stored).to_json())


def test_a_track_is_written_as_it_was_stored():
    for text in records("hunt", "tracks"):
        assert Track.from_json(json.loads(text)).to_json() == json.loads(text)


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
    assert (track.accepted, track.before_slowdowns) == ("c7", "c8")
    assert track.to_json() == stored


def test_a_change_in_the_machine_keeps_every_key():
    stored = {"symptom": SYMPTOM, "commit": "c1", "changed": ["libc"], "probe": "a", "test": None}
    assert MachineChange.from_json(stored).to_json() == stored


@dataclass(frozen=True)
class Kept:
    result: Result


def test_a_record_within_a_record_is_read_back_whatever_its_text_and_numbers(tmp_path):
    undecodable = "caf\udce9"
    run = Observation(
        Symptom(Kind.FAILED, undecodable),
        facts={"limit": float("inf"), "file": undecodable},
        tests=MappingProxyType({undecodable: "fail"}),
    )
    commit = Commit("c1", undecodable, "author", "date")
    step = Step(commit, "bad", clean=True, runs=1, failures=1, example=run)
    kept = Kept(Result(Status.FOUND, "c0", "c1", "regression", (commit,), steps=(step,)))
    write_record(tmp_path / "kept.json", kept, 1)
    assert read_record(tmp_path / "kept.json", Kept, 1) == kept
    assert json.loads((tmp_path / "kept.json").read_text())["result"] == kept.result.to_json()


@pytest.mark.parametrize(
    "content", [b"", b"\xff{", b"[]", b'{"format": 1}', b'{"format": 1, "result": {"steps": 3}}']
)
def test_a_damaged_record_is_named_unless_it_can_be_made_again(tmp_path, content):
    (tmp_path / "kept.json").write_bytes(content)
    with pytest.raises(SetupError, match=r"kept.json is damaged \(.+\); move it away"):
        read_record(tmp_path / "kept.json", Kept, 1)
    assert read_record(tmp_path / "kept.json", Kept, 1, renewable=True) is None


def test_a_newer_record_is_refused_and_a_missing_one_is_none(tmp_path):
    assert read_record(tmp_path / "kept.json", Kept, 1) is None
    (tmp_path / "kept.json").write_text('{"format": 2}')
    with pytest.raises(SetupError, match="has format 2"):
        read_record(tmp_path / "kept.json", Kept, 1, renewable=True)


def test_a_damaged_lock_file_is_not_solved_again_unnoticed(tmp_path):
    stored = (SAMPLE.parent / "toolchains-1" / "toolchains.json").read_text()
    (tmp_path / "toolchains.json").write_text(stored)
    LockFile(tmp_path).remember(["ninja"])
    written = json.loads((tmp_path / "toolchains.json").read_text())
    assert written == json.loads(stored) | {"chosen": ["ninja"]}
    (tmp_path / "toolchains.json").write_text(stored[:-20])
    with pytest.raises(SetupError, match=r"toolchains\.json is damaged"):
        LockFile(tmp_path)
