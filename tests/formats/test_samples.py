"""Each folder here is a work directory's stored files, as some release wrote them.

A database is kept as the SQL that makes it. A sample is never changed: a new format gets a new one.
"""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import bisector
from bisector.building.inputs import Inputs
from bisector.building.repairs import RepairBook
from bisector.building.store import Store
from bisector.building.upkeep import verify
from bisector.evidence.case import Case
from bisector.hunting.dashboard import dashboard
from bisector.hunting.database import HuntDatabase
from bisector.testing.baseline import Baseline
from bisector.testing.imported import read_imported
from bisector.toolchains.lock import Request
from bisector.toolchains.lock_file import LockFile
from bisector.workspace.ending import read_ending
from bisector.workspace.journal import Journal
from bisector.workspace.workdir import claimed
from tests.helpers import cli, cli_json, new_repo, snapshot

HERE = Path(__file__).parent


def unpacked(name, tmp_path):
    work = Path(shutil.copytree(HERE / name, tmp_path / name))
    for dump in work.rglob("*.sql"):
        with closing(sqlite3.connect(dump.with_suffix(".sqlite"))) as database:
            database.executescript(dump.read_text())
    return work


@pytest.mark.parametrize("name", ["1", "2"])
def test_the_journal_the_store_and_the_baseline_open_whole(name, tmp_path):
    work = unpacked(name, tmp_path)
    with closing(sqlite3.connect(work / "journal.sqlite")) as database:
        keys = [key for (key,) in database.execute("SELECT key FROM observations")]
        (probe,) = database.execute("SELECT probe FROM marks").fetchone()
    with claimed(work), closing(Journal(work / "journal.sqlite")) as journal:
        runs = [run for key in set(keys) for run in journal.under(key)]
        assert len(runs) == len(keys)
        assert {run.symptom.kind for run in runs} == {"pass", "wrong-result"}
        assert [mark.verdict for mark in journal.marks(probe)] == ["skip"]
        assert (journal.unfinished_run(), journal.unconfirmed_failures("")) == (None, [])
    with closing(Store(work / "store")) as store:
        assert verify(store) == 0
        assert {bool(build.failure) for build in store.every_build()} == {True, False}
    baseline = Baseline(next((work / "baselines").iterdir()))
    assert baseline.key
    assert baseline.reference.load("output").tolist() == [1.0]


@pytest.mark.parametrize("name", ["1", "2"])
def test_the_recipe_and_its_probe_file_load(name):
    assert bisector.load_recipe(HERE / name / "recipe.yaml").probe.spec.output.file == "out"


def test_the_ending_the_explanation_and_the_hunt_open_whole(tmp_path):
    work = unpacked("2", tmp_path)
    result = read_ending(work).result
    assert (result.status, result.candidates[0].subject) == ("found", "Change 2")
    key = json.loads((work / "explanation.json").read_text())["key"]
    parts = Case(result, None, work, key, None, None).stored_parts()
    assert parts.hunks.found["guilty"][0]["file"] == "state"
    with closing(HuntDatabase(work / "hunt.sqlite")) as database:
        assert [change.result.culprit for change in database.news()[0]] == [result.culprit]
        assert database.tracks("check")[""].seen
        assert "Change 2" in dashboard(database, "sample")


@pytest.mark.parametrize(
    ("name", "command"),
    [("hunt.sqlite", "hunt"), ("ending.json", "bisect"), ("explanation.json", "report")],
)
def test_a_newer_format_is_refused_and_left_as_it_is(project, name, command):
    p = project("ok bad")
    p.bisect()
    cli(*(["explain", "--only", "revert"] if command == "report" else [command]), *p.arguments())
    if name.endswith(".json"):
        (p.work / name).write_text('{"format": 99}')
    else:
        with closing(sqlite3.connect(p.work / name)) as database:
            database.execute("PRAGMA user_version = 99")
    before = snapshot(p.work)[p.work / name]
    run = cli(command, *p.arguments())
    assert (run.returncode, "has format 99" in run.stderr) == (2, True)
    assert snapshot(p.work)[p.work / name] == before


@pytest.fixture
def third(tmp_path):
    """The sample with a large suite and imported builds, and the repository that it is about."""
    work = unpacked("3", tmp_path)
    with (work / "repo.fast-import").open() as history:
        subprocess.run(["git", "fast-import"], cwd=new_repo(work / "repo"), stdin=history)
    return work


def test_a_large_suites_results_and_imported_builds_open_whole(third):
    with closing(sqlite3.connect(third / "journal.sqlite")) as database:
        keys = {key for (key,) in database.execute("SELECT key FROM observations")}
    with closing(Journal(third / "journal.sqlite")) as journal:
        whole = [run.tests for key in keys for run in journal.under(key) if len(run.tests) > 1]
        shapes = {(len(tests), tests["t7"], tests["changing"]) for tests in whole}
    assert shapes == {(211, "pass", "pass"), (211, "pass", "fail")}
    with closing(Store(third / "store")) as store:
        assert verify(store) == 0
        assert {build.imported for build in store.every_build()} == {True, False}
    assert len(read_imported(third, "suite", "regression").verdicts) == 4


def test_a_hunt_with_a_group_of_tests_goes_on_quietly(third):
    code, night = cli_json("hunt", third / "recipe.yaml", "--work-dir", third)
    assert (code, night["status"], len(night["open"])) == (0, "quiet", 1)
    assert not list(third.glob("hunts/*.sqlite"))


def test_an_archive_is_imported(third, tmp_path):
    arguments = [third / "recipe.yaml", third / "handover.tar.gz", "--work-dir", tmp_path / "new"]
    _, imported = cli_json("import", *arguments, "--builds")
    # Whether the builds are used depends on this machine's tools.
    assert imported["builds"] + sum(imported["unused_builds"].values()) == 4
    assert imported["verdicts"] == 4


def test_the_lock_of_toolchains_opens(tmp_path):
    lock = LockFile(unpacked("toolchains-1", tmp_path)).get(Request(("ninja 1.11.*",)))
    assert list(map(str, lock.requested)) == ["ninja 1.11.1"]


def test_the_repairs_open(tmp_path):
    (repair,) = RepairBook(unpacked("repairs-1", tmp_path)).known_for("a-key")
    assert (repair.line, repair.patch.endswith(b"+int a = 0;\n")) == ("int a = gone;", True)


def test_marks_keep_what_they_were_made_for_and_the_ending_its_checks(tmp_path):
    work = unpacked("4", tmp_path)
    with closing(sqlite3.connect(work / "journal.sqlite")) as database:
        (probe,) = database.execute("SELECT probe FROM marks").fetchone()
    with closing(Journal(work / "journal.sqlite")) as journal:
        marks = {(m.verdict, bool(m.files), bool(m.search)) for m in journal.marks(probe)}
    assert marks == {("skip", True, True), ("good", True, False)}
    assert read_ending(work).result.checks


def test_a_store_with_observed_inputs_opens_whole(tmp_path):
    with closing(Store(unpacked("store-4", tmp_path))) as store:
        worked, failed = store.every_build()
        inputs = store.objects.get_json(worked.inputs[0], Inputs)
        assert verify(store) == 0
    assert (worked.inputs_known, failed.error) == (True, "a.c:1: error: broken")
    assert ("/tmp/sample/config.sh" in inputs.files, "BACKEND" in inputs.variables) == (True, True)


def test_an_older_stores_builds_get_their_error_and_have_no_known_inputs(tmp_path):
    index = unpacked("3", tmp_path) / "store" / "index.sqlite"
    failure = {"kind": "build-failed", "detail": "`echo a: b` exited with 1: a.c:1: error: x"}
    changes = json.dumps({"failure": failure, "description": "v1"})
    with closing(sqlite3.connect(index, isolation_level=None)) as database:
        database.execute("UPDATE builds SET record = json_patch(record, ?)", [changes])
    with closing(Store(index.parent)) as store:
        found = {(b.error, b.asked_git, b.inputs_known) for b in store.every_build()}
    assert found == {("a.c:1: error: x", True, False)}
