import sqlite3
from contextlib import closing

import pytest

import bisector
from bisector.testing.recovery import run_recover
from bisector.workspace.workspace import open_workspace
from tests.helpers import cli, cli_json

STATES = "ok " * 11 + "bad " * 5


def wedging(p, how):
    """A bad commit leaves the device broken, and then every commit fails like a bad one."""
    p.probe["command"] = f'grep -q bad "$PREFIX/state" && touch $WEDGE; test ! -e $WEDGE || {how}'
    p.probe["env"] = {"WEDGE": str(p.work / "wedged")}
    return p


@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill -SEGV $$", "exit 1"])
def test_a_wedged_device_is_recovered_and_blames_no_good_commit(project, how):
    p = wedging(project(STATES), how)
    p.recipe["recover"] = f"rm {p.work}/wedged"
    assert p.bisect().culprit == p.commits[11]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["kill -SEGV $$", "exit 1"])
def test_without_recover_it_stops_and_each_reboot_brings_it_on(project, how):
    p, stops = wedging(project("ok ok ok bad bad"), how), 0
    while stops < 30:
        try:
            result = p.bisect()
            break
        except bisector.SetupError as error:
            assert "used to pass" in str(error)
            (p.work / "wedged").unlink()
            stops += 1
    assert stops
    assert result.culprit == p.commits[3]


def test_a_recover_that_does_not_help_stops_the_run(project):
    p = wedging(project(STATES), "kill -SEGV $$")
    p.recipe["recover"] = "true"
    with pytest.raises(bisector.SetupError, match=r"recover\.log"):
        p.bisect()


def test_a_machine_that_went_down_is_not_walked_into_the_same_commit_blindly(project):
    p = project("ok ok bad bad")
    # The harness is the parent of the probe's reaper.
    harness = "$(cut -d' ' -f4 /proc/$PPID/stat)"
    p.probe["command"] = f'grep -q ok "$PREFIX/state" || {{ kill -9 {harness}; sleep 9; }}'

    def run_and_reboot():
        run = cli(*p.arguments())
        with closing(sqlite3.connect(p.work / "journal.sqlite")) as journal, journal:
            journal.execute("UPDATE running SET boot = 'earlier'")
        return run

    assert run_and_reboot().returncode == -9
    warning = run_and_reboot()
    assert warning.returncode == 2
    assert f"went down while {p.commits[3][:12]} was probed" in warning.stderr
    assert any(run_and_reboot().returncode == 0 for _ in range(20))
    result = cli_json(*p.arguments())[1]
    assert (result["culprit"], result["symptom"]["kind"]) == (p.commits[2], "host-died")


@pytest.mark.parametrize("runs", [1, 4])
def test_a_device_that_heals_after_some_runs_blames_no_good_commit(project, runs):
    p = project(STATES)
    p.probe["command"] = (
        f'grep -q bad "$PREFIX/state" && seq {runs} > left && kill -SEGV $$; '
        "test ! -s left || { sed -i 1d left; kill -SEGV $$; }"
    )
    p.recipe["recover"] = "rm left"
    result = p.bisect()
    assert (result.culprit, result.edge("good").failures) == (p.commits[11], 0)


def test_a_wedge_before_any_pass_is_not_taken_for_no_good_commit(project):
    p = wedging(project("ok ok " + "bad " * 12), "kill -SEGV $$")
    del p.recipe["source"]["good"]
    p.recipe["recover"] = f"rm {p.work}/wedged"
    assert p.bisect().culprit == p.commits[2]


@pytest.mark.slow
def test_checks_do_not_make_a_good_end_that_crashes_as_often_look_better(project):
    p = project("ok ok ok")
    chance = "$((0x$(wc -l < runs | md5sum | cut -c-6) % 5))"
    p.probe["command"] = f"echo >> runs; [ {chance} -ge 2 ] || kill -SEGV $$"
    p.recipe["recover"] = "true"
    result = p.bisect()
    assert result.status == "no-good"
    ends = [step for step in result.steps if step.commit.hash in result.bounds]
    counts = [(step.failures, step.runs) for step in ends]
    assert len(counts) == 2
    assert all(0.25 < failures / runs < 0.55 for failures, runs in counts), counts


def test_a_recover_that_never_ends_is_given_up(project):
    p, events = project("ok"), []
    p.test()
    p.recipe["limits"] = {"recovery": "0.05s"}
    with open_workspace(p.load(), bisector.Options(p.work), events.append) as space:
        run_recover(space, "exec sleep 600")
    assert "`exec sleep 600` was not finished after" in events[-1].text
