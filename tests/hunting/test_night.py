import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import bisector
from tests.helpers import COMMAND, cli, commit, git, in_a_browser, running, wait_for


def test_what_fails_at_first_is_listed_and_a_quiet_night_builds_nothing(hunted):
    h = hunted(a="ok", b="old")
    first = h.night()
    assert (first.status, [r["probe"] for r in first.failing]) == ("quiet", ["b"])
    second = h.night()
    assert (second.status, second.builds, second.runs) == ("quiet", 0, 2)
    assert cli("hunt", *h.p.arguments()).returncode == 0


def test_each_change_is_reported_once_with_its_commit(hunted):
    h = hunted(a="ok", b="ok", c="ok", d="ok")
    h.night()
    one, two = h.change(a="wrong", c="crash"), h.change(b="wrong")
    night = h.night()
    groups = {group["culprit"]: group["probes"] for group in night.to_json()["groups"]}
    assert groups == {one: ["a", "c"], two: ["b"]}
    assert str(night).count("Regression: ") == 2
    assert h.news() == set()
    fix, other, skip = h.change(a="ok"), h.change(b="different"), h.change(d="skip")
    assert h.news() == {("-a", fix), ("+b", other), ("+d", skip)}
    assert h.news() == set()


def test_two_regressions_of_one_probe_in_one_day_are_both_found(hunted):
    h = hunted(a="ok")
    h.night()
    first, second = h.change(a="crash"), h.change(a="wrong")
    assert h.news() == {("+a", first), ("+a", second)}


def test_a_flaky_probe_raises_an_alarm_only_when_its_rate_changes(hunted):
    h = hunted(a="20%", b="noisy")
    for _ in range(8):
        h.change()
        assert h.news() == set()
    worse = h.change(a="100%")
    assert h.news() == {("+a", worse)}


def test_a_fault_that_slips_past_a_night_is_still_put_on_its_commit(hunted):
    h = hunted(a="ok")
    h.night()
    culprit, found = h.change(a="25%"), []
    for _ in range(14):
        found += h.news()
        h.change()
    assert found == [("+a", culprit)]


def test_a_slowdown_is_found_and_a_busy_machine_is_not_blamed(hunted):
    h = hunted(speed="100")
    h.night()
    h.change()
    (h.p.root / "load").write_text("5")
    assert h.news() == set()
    slow = h.change(speed="80")
    assert h.news() == {("+speed", slow)}
    assert h.night().metrics["speed"] == pytest.approx(0.8, abs=0.01)
    cure = h.change(speed="100")
    assert h.news() == {("-speed", cure)}


def test_a_slow_slide_is_noticed(hunted):
    h, found = hunted(speed="100"), []
    for speed in (99, 98, 97, 96, 95):
        found += h.news()
        h.change(speed=str(speed))
    assert [name for name, _ in found] == ["+speed"]


def test_a_broken_tip_and_a_force_push_lose_nothing(hunted):
    h = hunted(a="ok", b="ok")
    h.night()
    culprit, breaker = h.change(a="wrong"), h.change(state="broken")
    assert h.night().broken["culprit"] == breaker
    again = h.night()
    assert (again.status, again.broken, again.builds) == ("incomplete", None, 0)
    h.change(state="ok")
    assert h.news() == {("+a", culprit)}
    git(h.p.repo, "reset", "--hard", f"{culprit}~")
    git(h.p.repo, "reflog", "expire", "--expire=now", "--all")
    git(h.p.repo, "gc", "-q", "--prune=now")
    other = h.change(b="wrong")
    assert h.news() == {("+b", other), ("-a", None)}


def test_a_spent_budget_and_a_kill_lose_nothing(hunted):
    h = hunted(a="ok")
    h.p.recipe["build"]["steps"].append(
        f"if [ $(cat number) = 5 ] && mkdir {h.p.root}/once; then sleep $((982)); fi"
    )
    h.night()
    culprit = h.change(a="wrong")
    assert h.night(budget=0.001).status == "incomplete"
    harness = subprocess.Popen([*COMMAND, "hunt", *map(str, h.p.arguments())])
    wait_for(lambda: running("sleep 982"))
    harness.kill()
    harness.wait()
    fix = h.change(a="ok")
    assert h.news() == {("+a", culprit), ("-a", fix)}


def test_a_failed_fetch_never_exits_0_and_a_clone_that_is_behind_is_noted(hunted, tmp_path):
    h = hunted(a="ok")
    git(tmp_path, "clone", "-q", "repo", "clone")
    h.change()
    git(tmp_path / "clone", "fetch", "-q")
    behind = cli(
        "hunt", h.p.arguments()[0], "--repo", tmp_path / "clone", "--work-dir", tmp_path / "w"
    )
    assert "3 commits behind its upstream" in behind.stdout
    h.p.recipe["source"]["repo"] = h.p.repo.as_uri()
    assert h.night().status == "quiet"
    shutil.rmtree(h.p.repo)
    assert cli("hunt", *h.p.arguments()).returncode == 1


def test_a_change_in_the_machine_names_the_library_and_blames_no_commit(hunted, tmp_path_factory):
    h, system = hunted(a="ok"), tmp_path_factory.mktemp("system")

    def install(value):
        compile_ = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", system / "libllvm.so"]
        subprocess.run(compile_, input=f"int answer = {value};", text=True, check=True)

    install(0)
    app = ["cc", "-xc", "-", "-o", system / "app", f"-L{system}", "-lllvm", f"-Wl,-rpath,{system}"]
    subprocess.run(app, input="extern int answer; int main() { return answer; }", text=True)
    h.p.recipe["probes"]["a"]["command"] = f"{system}/app && sh probe a"
    h.night()
    install(1)
    culprit, night = h.change(a="wrong"), h.night()
    assert not night.regressions
    assert night.machine_changes[0]["changed"] == [f"{system}/libllvm.so"]
    assert h.night().status == "quiet"
    install(0)
    assert h.news() == {("+a", culprit)}


def test_a_changed_probe_is_no_regression_and_hides_none(hunted):
    h = hunted(a="ok")
    h.night()
    culprit = h.change(a="wrong")
    h.p.recipe["probes"]["a"]["command"] = "false"
    assert h.night().status == "quiet"
    h.p.recipe["probes"]["a"]["command"] = "sh probe a"
    assert h.news() == {("+a", culprit)}


@pytest.mark.parametrize("probe", [{"command": "exit 125"}, {"command": "true", "junit": "none"}])
def test_a_night_that_tests_nothing_is_not_quiet(hunted, probe):
    h = hunted(a="ok")
    h.p.recipe["probes"] = {"a": probe}
    assert h.night().status == "incomplete"


def test_two_slowdowns_in_one_day_stay_open_until_both_are_made_good(hunted):
    h = hunted(speed="100")
    h.night()
    steps = h.change(speed="80"), h.change(speed="50")
    assert h.news() == {("+speed", step) for step in steps}
    partial = h.change(speed="60")
    assert h.news() == {("-speed", partial)}
    assert "night 3<br>" not in (h.p.work / "dashboard.html").read_text()


def test_a_suite_is_followed_test_by_test_and_the_lists_are_honoured(hunted):
    h = hunted(suite="a=ok b=ok c=ok listed=ok shaky=ok ignored=ok old=fail")
    root = h.p.root
    (root / "fails.txt").write_text("\ufeff# known\r\napi@listed,Fail\r\n")
    (root / "flakes.txt").write_text("api@sha.*\n")
    (root / "skips.txt").write_text("ignored\nuit\n")
    h.p.recipe["hunt"] = {name: f"{name}.txt" for name in ("fails", "flakes", "skips")}
    assert [r["test"] for r in h.night().failing] == ["piglit.api_.old"]
    rest = "listed=fail shaky=fail ignored=fail old=fail new=fail"
    one, two = h.change(suite=f"a=fail b=ok c=ok {rest}"), h.change(suite=f"a=fail b=skip {rest}")
    (root / "asked").unlink()
    assert h.news() == {(f"+piglit.api_.{n}", c) for n, c in [("a", one), ("b", two), ("c", two)]}
    assert (root / "asked").read_text().count("None") == 1
    (root / "fails.txt").write_text("api@listed,Fial\n")
    with pytest.raises(bisector.InputError, match=r"fails.txt:1: .*`fail`"):
        h.night()


def test_a_failed_notification_is_sent_again_and_the_team_sees_text(hunted, tmp_path):
    h = hunted(a="ok", speed="100")
    h.p.recipe["hunt"] = {"notify": "cat > told && test -e online"}
    h.night()
    subject = "<img src=x onerror=alert(1)> \x1b[31m]]>"
    culprit = commit(h.p.repo, subject, a="<script>alert(2)</script>\n")
    night = h.night(junit=tmp_path / "junit.xml")
    assert "notification failed" in night.notes[0]
    (failure,) = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert "<img src=x" in failure.text
    (tmp_path / "online").touch()
    (tmp_path / "told").unlink()
    assert h.night().status == "quiet"
    assert json.loads((tmp_path / "told").read_text())["regressions"][0]["culprit"] == culprit
    (tmp_path / "told").unlink()
    h.night()
    assert not (tmp_path / "told").exists()
    with in_a_browser(h.p.work / "dashboard.html") as page:
        assert "<img src=x onerror=alert(1)>" in page.locator("#open + table").inner_text()
        assert page.locator(".probe").count() == 3
        assert page.locator("polyline").count() == 1


def test_two_hunts_take_turns_on_the_device(hunted, tmp_path):
    h = hunted(a="ok")
    h.p.recipe["probes"]["a"]["command"] = "mkdir busy || touch clash; sleep 0.5; rmdir busy"
    command = [*COMMAND, "hunt", str(h.p.arguments()[0]), "--work-dir"]
    hunts = [subprocess.Popen([*command, tmp_path / name]) for name in "xy"]
    assert [hunt.wait() for hunt in hunts] == [0, 0]
    assert not (tmp_path / "clash").exists()
