"""Whole nights, on real repositories. `test_decisions.py` has what needs no builds."""

import shutil
import subprocess

import pytest

import bisector
from tests.helpers import COMMAND, cli, cli_json, commit, git, running, wait_for


def test_each_change_is_reported_once_with_its_commit(hunted):
    h = hunted(a="ok", b="old", c="ok")
    first = h.night()
    assert (first.status, [each.probe for each in first.failing]) == ("quiet", ["b"])
    one, fix = h.change(a="wrong", c="skip"), h.change(b="ok")
    night = h.night()
    assert night.to_json()["groups"] == [{"culprit": one, "probes": ["a", "c"]}]
    assert [change.result.culprit for change in night.fixes] == [fix]
    assert str(night).count("Regression: ") == 1
    status, quiet = cli_json("hunt", *h.p.arguments())
    assert (status, quiet["status"], quiet["builds"], quiet["runs"]) == (0, "quiet", 0, 3)
    assert quiet["open"] == [{"probe": p, "test": None, "culprit": one, "night": 2} for p in "ac"]


def test_two_regressions_of_one_probe_in_one_day_are_both_found(hunted):
    h = hunted(a="ok")
    h.night()
    first, second = h.change(a="crash"), h.change(a="wrong")
    assert h.news() == {("+a", first), ("+a", second)}


def test_a_slowdown_is_bisected_and_plotted(hunted):
    h = hunted(speed="100")
    h.night()
    slow = h.change(speed="80")
    assert h.news() == {("+speed", slow)}
    assert (h.p.work / "dashboard.html").read_text().count("<polyline") == 1


def test_a_broken_tip_and_a_force_push_lose_nothing(hunted):
    h = hunted(a="ok", b="ok")
    h.night()
    culprit, breaker = h.change(a="wrong"), h.change(state="broken")
    assert h.night().broken.result.culprit == breaker
    again = h.night()
    assert (again.status, again.broken, again.builds) == ("incomplete", None, 1)
    h.change(state="ok")
    assert h.news() == {("+a", culprit)}
    git(h.p.repo, "reset", "--hard", f"{culprit}~")
    git(h.p.repo, "reflog", "expire", "--expire=now", "--all")
    git(h.p.repo, "gc", "-q", "--prune=now")
    other = h.change(b="wrong")
    assert h.news() == {("+b", other), ("-a", None)}


def test_a_tip_that_an_outage_kept_from_building_is_built_again(hunted):
    h = hunted(a="ok")
    h.p.recipe["build"]["steps"].append("./download")
    script = f"#!/bin/sh\ntest -e {h.p.root}/online || {{ echo error: no route; exit 1; }}\n"
    (h.p.repo / "download").touch(0o755)
    commit(h.p.repo, "Download a dependency", download=script)
    assert h.night().status == "incomplete"
    (h.p.root / "online").touch()
    night = h.night()
    assert (night.status, night.builds) == ("quiet", 1)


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
    assert night.machine_changes[0].changed == (f"{system}/libllvm.so",)
    install(0)
    assert h.news() == {("+a", culprit)}


def test_a_changed_probe_is_no_regression(hunted):
    h = hunted(a="ok")
    h.night()
    h.p.recipe["probes"]["a"]["command"] = "false"
    night = h.night()
    assert (night.status, "a has a new baseline" in night.notes[0]) == ("quiet", True)


def test_a_suite_with_no_results_is_not_quiet(hunted):
    h = hunted(a="ok")
    h.p.recipe["probes"] = {"a": {"command": "true", "junit": "none"}}
    assert h.night().status == "incomplete"


def test_a_suite_is_followed_test_by_test_and_the_lists_are_honoured(hunted):
    h = hunted(suite="a=ok c=ok listed=ok shaky=ok ignored=ok old=fail")
    root = h.p.root
    (root / "fails.txt").write_text("\ufeff# known\r\napi@listed,Fail\r\n")
    (root / "flakes.txt").write_text("api@sha.*\n")
    (root / "skips.txt").write_text("ignored\nuit\n")
    h.p.recipe["hunt"] = {name: f"{name}.txt" for name in ("fails", "flakes", "skips")}
    assert [each.test for each in h.night().failing] == ["piglit.api_.old"]
    rest = "listed=fail shaky=fail ignored=fail old=fail new=fail"
    culprit = h.change(suite=f"a=fail {rest}")
    assert h.news() == {("+piglit.api_.a", culprit), ("+piglit.api_.c", culprit)}
    (root / "fails.txt").write_text("api@listed,Fial\n")
    with pytest.raises(bisector.InputError, match=r"fails.txt:1: .*`fail`"):
        h.night()


def test_two_hunts_take_turns_on_the_device(hunted, tmp_path):
    h = hunted(a="ok")
    h.p.recipe["probes"]["a"]["command"] = "mkdir busy || touch clash; sleep 0.5; rmdir busy"
    command = [*COMMAND, "hunt", str(h.p.arguments()[0]), "--work-dir"]
    hunts = [subprocess.Popen([*command, tmp_path / name]) for name in "xy"]
    assert [hunt.wait() for hunt in hunts] == [0, 0]
    assert not (tmp_path / "clash").exists()


def test_a_force_push_that_only_takes_a_fault_away_is_a_fix_with_no_culprit(hunted):
    h = hunted(a="wrong")
    git(h.p.repo, "tag", "earlier", h.change(a="ok"))
    h.change(a="wrong")
    h.night()
    git(h.p.repo, "reset", "--hard", "earlier")
    night = h.night()
    assert [change.result.culprit for change in night.changes] == [None]
    assert "Fix: " in str(night) and "a force push took" in str(night)


def test_a_build_that_the_recipe_breaks_blames_no_commit(hunted):
    h = hunted(a="ok")
    h.night()
    h.change()
    h.p.recipe["build"]["steps"].append("false")
    night = h.night()
    assert (night.status, night.broken) == ("incomplete", None)
    assert "No commit is blamed for the build" in night.notes[0]


@pytest.mark.slow
def test_outputs_are_compared_from_the_first_night_on_which_there_are_some(hunted):
    h = hunted(a="none")
    command = '! grep none "$PREFIX/a" && cp "$PREFIX/a" "$OUTPUT_DIR/out"'
    h.p.recipe["probes"]["a"] = {"command": command, "output": {"file": "out"}}
    h.night()
    fix = h.change(a="1")
    assert h.news() == {("-a", fix)}
    culprit = h.change(a="2")
    assert h.news() == {("+a", culprit)}


@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill -SEGV $$", "exit 1"])
def test_with_recover_a_probe_that_wedges_the_device_is_no_change_in_the_machine(hunted, how):
    h = hunted(a="ok", b="ok")
    wedged = h.p.work / "wedged"
    for name, probe in h.p.recipe["probes"].items():
        wedge = f'grep -q wedge "$PREFIX/{name}" && touch $WEDGED'
        probe["command"] = f"{wedge}; test ! -e $WEDGED || {how}"
        probe["env"] = {"WEDGED": str(wedged)}
    h.p.recipe["recover"] = f"rm -f {wedged}"
    h.night()
    culprit = h.change(a="wedge")
    assert h.news() == {("+a", culprit)}


@pytest.mark.slow
def test_a_crash_of_the_cts_leaves_the_night_incomplete(hunted, teaching):
    h = hunted(a="ok")
    h.p.recipe["build"]["steps"].append(f'cp {teaching} "$PREFIX"')
    h.p.recipe["driver"] = {"library": teaching.name}
    h.p.recipe["probes"]["a"] = {"cts": 'printf "x...\\nx passed\\ny...\\n"; kill -SEGV $$'}
    assert h.night().problems == ["a ended in y, so its later tests were not run"]
