"""The steady tests of a large suite are stored and shown together."""

import json
import sqlite3
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from bisector.hunting.dashboard import dashboard
from bisector.hunting.database import HuntDatabase
from bisector.hunting.formats import FORMATS
from bisector.hunting.track import Track
from bisector.workspace.stored_tests import TABLE, StoredTests
from tests.hunting.hunted import Hunted


def test_a_test_leaves_its_group_when_it_changes(scripted):
    h = scripted(**{f"t{n}": "ok" for n in range(300)}, a="ok", b="fail")
    h.night()
    h.night()
    culprit, fix = h.change(a="fail"), h.change(b="ok")
    assert h.news() == {("regression", "a", culprit), ("fix", "b", fix)}
    night = h.night()
    assert (night.status, len(night.outcomes)) == ("quiet", 302)
    rows = {row.tests[0]: row for row in h.database.grid(1)}
    assert [cell.summary for cell in rows["a"].cells] == ["pass"] * 2 + ["fail"] * 2
    assert "300 steady tests" in dashboard(h.database, "large")


def test_version_1_opens_with_every_night_of_every_test(tmp_path):
    nights = {f"t{n}": ["pass", "pass"] for n in range(300)}
    nights |= {"odd": ["fail", "pass"], "ctest.ctest": ["fail", "fail"]}
    with closing(sqlite3.connect(tmp_path / "hunt.sqlite")) as old, old:
        old.executescript(f"{FORMATS[0]}; PRAGMA user_version = 1")
        for number, (test, outcomes) in enumerate(nights.items()):
            track = Track.starting_at("c1", "suite", test)
            track.restart({outcomes[-1]: 2}, "c1")
            row = number, test, json.dumps(track.to_json())
            old.execute("INSERT INTO tracks VALUES (?, 'suite', ?, ?)", row)
            cells = [(number, night, outcome) for night, outcome in enumerate(outcomes, 1)]
            old.executemany("INSERT INTO cells VALUES (?, ?, ?, NULL)", cells)
    with closing(HuntDatabase(tmp_path / "hunt.sqlite")) as database:
        rows = list(database.grid(1))
        assert set(database.tracks("suite")) == {"odd", "ctest"}
    nights["ctest"] = nights.pop("ctest.ctest")
    assert {t: [cell.summary for cell in row.cells] for row in rows for t in row.tests} == nights


OUTCOMES = st.sampled_from(["pass", "fail", None])


@given(st.lists(st.dictionaries(st.integers(0, 70).map(str), OUTCOMES, max_size=30), max_size=5))
def test_the_journal_gives_back_the_outcomes_of_each_run(changes):
    usual = {str(n): "pass" for n in range(60)}
    runs = [{test: word for test, word in (usual | each).items() if word} for each in changes]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(TABLE)
        digests = list(map(StoredTests(database).put, runs))
        read = list(map(StoredTests(database).get, digests))
    assert [(dict(each), len(each)) for each in read] == [(run, len(run)) for run in runs]


def test_tests_that_broke_together_cost_no_more_runs_than_one(project):
    def suite(*ranges):
        broken = {n for each in ranges for n in each}
        return " ".join(f"t{n}={'fail' if n in broken else 'ok'}" for n in range(200))

    h = Hunted(project("ok"), suite=suite())
    h.night()
    h.change(suite=suite([199]))
    runs_for_one = h.night().runs
    h.change(suite=suite([199], range(100, 150)))
    assert h.night().runs <= 2 * runs_for_one

    groups = [range(20), range(20, 23), range(23, 60)]
    culprits = [h.change(suite=suite([199], range(100, 150), *groups[:n])) for n in (1, 2, 3)]
    night = h.night()
    found = {int(each.test.rpartition("t")[2]): each.result for each in night.regressions}
    assert {n: result.culprit for n, result in found.items()} == {
        n: culprit for group, culprit in zip(groups, culprits, strict=True) for n in group
    }
    assert all(f"t{n}" in result.edge("bad").example.symptom.detail for n, result in found.items())
    assert len(list(h.p.work.glob("findings/*/report.html"))) == 5
