"""What a night and a check decide, on histories in memory."""

from dataclasses import replace

import pytest

from bisector.hunting.dashboard import dashboard
from bisector.hunting.news import Night
from bisector.hunting.records import CodeChange
from bisector.hunting.set_up import RECIPE
from bisector.span import Span
from bisector.suites.lists import Lists
from tests.hunting.scripted import found


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("ok", "wrong", "regression"),
        ("ok", "skip", "regression"),
        ("wrong", "different", "regression"),
        ("wrong", "ok", "fix"),
    ],
)
def test_a_change_is_reported_once(scripted, before, after, kind):
    h = scripted(before)
    assert h.news() == set()
    culprit = h.change(after)
    assert [change.kind for change in h.night().changes] == [kind]
    assert h.night().changes == []
    assert [change.result.culprit for change in h.database.news()[0]] == [culprit]


def test_a_night_that_skips_everything_is_not_quiet(scripted):
    assert scripted("skip").night().problems == ["every probe was skipped"]


@pytest.mark.parametrize("word", ["20%", "noisy"])
def test_a_flaky_probe_raises_no_alarm(scripted, word):
    h = scripted(word)
    for _ in range(20):
        h.change()
        assert h.news() == set()


def test_a_flaky_probe_whose_rate_changes_is_bisected(scripted):
    h = scripted("20%")
    for _ in range(8):
        h.night()
    worse = h.change("100%")
    assert h.news() == {("regression", None, worse)}


def test_a_fault_that_slips_past_a_night_is_still_put_on_its_commit(scripted):
    h = scripted("ok")
    h.night()
    culprit, news = h.change("25%"), []
    assert h.news() == set()
    for _ in range(20):
        h.change()
        news += h.news()
    assert news == [("regression", None, culprit)]


@pytest.mark.parametrize(("part", "changed"), [("libc", [("libc",)]), (RECIPE, [])])
def test_a_changed_set_up_blames_no_commit_and_hides_none(scripted, part, changed):
    h = scripted("ok")
    h.set_up = {part: "1"}
    h.night()
    culprit = h.change("wrong")
    h.set_up, h.everywhere = {part: "2"}, {"": "other"}
    night = h.night()
    assert (night.changes, [each.changed for each in night.machine_changes]) == ([], changed)
    assert h.night().status == "quiet"
    assert ("Changes in the machine" in dashboard(h.database, "")) == bool(changed)
    h.set_up, h.everywhere = {part: "1"}, {}
    assert h.news() == {("regression", None, culprit)}
    assert "Changes in the machine" not in dashboard(h.database, "")


def test_a_slowdown_is_found_and_a_busy_machine_is_not_blamed(scripted):
    h = scripted("100")
    h.night()
    h.change()
    h.load = 5
    assert h.news() == set()
    slow = h.change("80")
    assert h.news() == {("slowdown", None, slow)}
    assert h.night().metrics["p"] == pytest.approx(0.8, abs=0.01)


def test_a_slow_slide_is_noticed(scripted):
    h, news = scripted("100"), []
    for speed in (99, 98, 97, 96, 95):
        news += h.news()
        h.change(str(speed))
    assert [kind for kind, _, _ in news] == ["slowdown"]


def test_two_slowdowns_in_one_day_stay_open_until_both_are_made_good(scripted):
    h = scripted("100")
    h.night()
    steps = h.change("80"), h.change("50")
    assert h.news() == {("slowdown", None, step) for step in steps}
    for speed, still_open in (("60", 2), ("100", 0)):
        fix = h.change(speed)
        assert h.news() == {("fix", None, fix)}
        assert sum(change.is_open for change in h.database.news()[0]) == still_open
    assert f"night 4<br><code>{fix}</code>" in dashboard(h.database, "")


@pytest.mark.parametrize(
    ("word", "alone"), [("fail", True), ("skip", True), ("missing", False), ("needs-suite", False)]
)
def test_a_night_and_a_check_run_a_test_alone_if_that_shows_its_change(scripted, word, alone):
    h = scripted(a="ok", b="ok")
    h.night()
    culprit = h.change(a=word)
    _, differences = h.compare()
    assert {test: change.alone for test, change in differences.items()} == {"a": alone}
    (change,) = h.night().changes
    assert (change.test, change.result.culprit, change.alone) == ("a", culprit, alone)


def test_many_changed_tests_share_the_runs_that_establish_them(scripted):
    tests = [f"t{n}" for n in range(12)]
    h = scripted(**dict.fromkeys(tests, "ok"))
    h.change(**dict.fromkeys(tests, "fail"))
    _, differences = h.compare()
    assert (list(differences), h.asked) == (tests, {"": 14, "t0": 1})


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("ok", "ok", None),
        ("missing", "ok", None),
        ("ok", "fail", "differs"),
        ("fail", "ok", "differs"),
        ("missing", "fail", "differs"),
        ("fail", "fail", "known"),
        ("crash", "fail", "known"),
        ("50%", "50%", "flaky"),
    ],
)
def test_how_a_check_sorts_a_test(scripted, before, after, verdict):
    h = scripted(a=before, b="ok")
    h.change(a=after)
    check, differences = h.compare()
    verdicts = {"differs": differences, "known": check.known, "flaky": check.flaky}
    assert [name for name, tests in verdicts.items() if tests] == ([verdict] if verdict else [])


def test_a_check_takes_a_listed_failure_as_known(scripted):
    h = scripted(a="ok")
    h.change(a="fail")
    h.lists = Lists({"a": "fail"})
    check, differences = h.compare()
    assert ([each.test for each in check.known], differences) == (["a"], {})


REGRESSION = CodeChange("p", None, found("1", Span("0", "1")))


@pytest.mark.parametrize(
    ("night", "red_for"),
    [
        (Night("1"), []),
        (Night("1", changes=[REGRESSION]), ["new", "open", "regressions"]),
        (Night("1", problems=["no device"]), ["new", "open", "regressions"]),
        (Night("1", changes=[replace(REGRESSION, kind="fix")]), ["new"]),
        (Night("1", open_regressions=[REGRESSION]), ["open"]),
    ],
)
def test_fail_on_chooses_what_turns_a_night_red(night, red_for):
    assert [on for on in ("new", "open", "regressions") if night.fails(on)] == red_for
