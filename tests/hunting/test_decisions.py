"""What a night and a check decide, on histories in memory."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from bisector import SetupError, Status
from bisector.hunting import changes, metric_tracker
from bisector.hunting.dashboard import dashboard
from bisector.hunting.junit import junit_xml
from bisector.hunting.news import Night
from bisector.hunting.records import CodeChange
from bisector.hunting.set_up import RECIPE
from bisector.result import Result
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


def errors_in_junit(night):
    root = ElementTree.fromstring(junit_xml(night, "driver"))
    assert not list(root.iter("failure"))
    return [error.get("message") for error in root.iter("error")]


@pytest.mark.parametrize(("libc", "named"), [("2", "libc"), ("1", "nothing that can be seen")])
def test_a_change_in_the_machine_is_told_as_such(scripted, libc, named):
    h = scripted("ok")
    h.night()
    h.change()
    h.set_up, h.everywhere = {"libc": libc}, {"": "wrong"}
    night = h.night()
    assert "The machine changed, and not the code: p" in str(night)
    assert f"changed: {named}" in str(night)
    (error,) = errors_in_junit(night)
    assert error.startswith("the machine changed")


def test_a_night_that_is_incomplete_is_an_error_in_junit(scripted):
    assert errors_in_junit(scripted("skip").night()) == ["every probe was skipped"]


def test_a_regression_that_the_machine_cures_is_closed_and_no_commit_gets_the_credit(scripted):
    h = scripted("ok")
    h.night()
    h.change("wrong")
    h.night()
    h.change()
    h.set_up, h.everywhere = {"libc": "2"}, {"": "ok"}
    night = h.night()
    assert (night.changes, len(night.machine_changes), errors_in_junit(night)) == ([], 1, [])
    assert [change.is_open for change in h.database.news()[0]] == [False]


def test_a_test_that_was_always_skipped_is_not_fixed_when_it_passes(scripted):
    h = scripted(a="skip", b="ok")
    h.night()
    h.change(a="ok")
    assert h.news() == set()
    culprit = h.change(a="fail")
    assert h.news() == {("regression", "a", culprit)}


@pytest.mark.parametrize(("before", "after"), [("ok", "wrong"), ("100", "50")])
def test_a_change_that_its_bisection_cannot_reproduce_is_no_news(
    scripted, monkeypatch, before, after
):
    h = scripted(before)
    h.night()
    h.change(after)
    unseen = Result(Status.NOT_REPRODUCED, "0", h.tip, "regression")
    monkeypatch.setattr(changes, "locate_change", lambda *_: unseen)
    monkeypatch.setattr(metric_tracker, "locate", lambda *_: unseen)
    assert h.news() == set()


def test_a_change_whose_bisection_the_set_up_stops_is_found_on_the_next_night(
    scripted, monkeypatch
):
    def stop(*_):
        raise SetupError("the device is gone")

    h = scripted("ok")
    h.night()
    culprit = h.change("wrong")
    with monkeypatch.context() as patch:
        patch.setattr(changes, "locate_change", stop)
        assert h.night().problems == ["the device is gone"]
    assert h.news() == {("regression", None, culprit)}


def test_a_metric_gets_its_baseline_once_the_probe_passes(scripted):
    h = scripted("100")
    h.commits[0][""] = "wrong"
    h.night()
    h.change("100")
    assert h.night().notes == ["p has a new baseline; the old gave no metric."]
    slow = h.change("80")
    assert h.news() == {("slowdown", None, slow)}


def test_a_long_list_of_failures_is_cut_short_in_the_text_only(scripted):
    night = scripted(**{f"t{n}": "fail" for n in range(32)}).night()
    assert "\n  and 2 more\n" in str(night)
    assert len(night.to_json()["failing"]) == 32


def test_a_check_honours_the_lists_of_flakes_and_skips(scripted):
    h = scripted(shaky="ok", ignored="ok")
    h.change(shaky="fail", ignored="fail")
    h.lists = Lists(flakes=(re.compile("shaky"),), skips=(re.compile("ignored"),))
    check, differences = h.compare()
    assert ([each.test for each in check.flaky], differences) == (["shaky"], {})
    assert [each.test for each in check.outcomes] == ["shaky"]


@pytest.mark.parametrize(
    ("before", "named"),
    [("ok", {"piglit.add.small"}), ("missing", {"piglit.add", "piglit.add.small"})],
)
def test_a_check_names_a_test_or_its_subtest_and_loses_no_new_failure(scripted, before, named):
    tests = ["piglit.add", "piglit.add.small"]
    h = scripted(other="ok", **dict.fromkeys(tests, before))
    h.change(**dict.fromkeys(tests, "fail"))
    _, differences = h.compare()
    assert set(differences) == named


@pytest.mark.parametrize(("failures", "is_flaky"), [(1, False), (900, True)])
def test_a_check_takes_a_failure_for_luck_if_the_hunt_has_often_seen_it(
    scripted, failures, is_flaky
):
    h = scripted(a="ok")
    h.night()
    track = h.database.tracks("p")["a"]
    track.seen = {"pass": 100, "fail": failures}
    h.database.save(track)
    h.change(a="fail")
    check, differences = h.compare()
    assert (bool(check.flaky), bool(differences)) == (is_flaky, not is_flaky)
