import sqlite3
from contextlib import closing

from bisector.workspace.stored_tests import TABLE, StoredTests


def test_a_test_that_a_run_lacks_does_not_get_an_earlier_runs_outcome():
    earlier = dict.fromkeys("abcdefgh", "pass")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(TABLE)
        stored = StoredTests(database)
        stored.put(earlier)
        later = stored.get(stored.put(dict.fromkeys("abcdefg", "pass")))
    assert ("g" in later, "h" in later) == (True, False)
