import subprocess

import pytest

import bisector
from tests.helpers import CHECK, COMMAND, cli, cli_json, running, wait_for

HOST = {"host": "box"}


@pytest.mark.slow
def test_the_demo_is_bisected_over_ssh(sshd, tmp_path):
    result = cli_json("demo", "precision", "--host", "box", "--work-dir", tmp_path)[1]
    assert result["commits"][result["culprit"]]["subject"].startswith("Contract")
    assert {step["host"] for step in result["steps"]} == {"box"}
    recipe = tmp_path / "demo-precision/recipe.yaml"
    explained = cli_json("explain", recipe, "--work-dir", tmp_path, "--only", "ir")[1]
    assert "fmadd" in explained["ir"][0]["diff"]


def test_the_probe_runs_there_with_its_files_and_its_runs_stay_apart(sshd, project):
    p = project()
    (p.root / "check").write_text(f'test "$THERE" && [ "$PWD" != {p.root} ] || exit 0\n{CHECK}')
    p.probe["command"] = 'sh "$RECIPE_DIR/check"'
    assert p.bisect(HOST).culprit == p.commits[5]
    assert p.bisect().status == "not-reproduced"
    assert p.bisect(HOST).builds == 0


@pytest.mark.slow
def test_only_files_that_changed_are_sent(sshd, project):
    p = project()
    p.recipe["build"]["steps"].append('seq 123456 > "$PREFIX/big"')
    p.bisect(HOST)
    (big,) = [f for f in sshd.cache.glob("*/host/work/*/objects/*") if f.stat().st_size == 753087]
    others = [f.stat().st_mtime_ns for f in big.parent.iterdir() if f.read_bytes() == b"7\n"]
    assert big.stat().st_mtime_ns < min(others)


@pytest.mark.slow
def test_a_hang_is_classified_there_and_is_no_dead_host(sshd, project):
    p = project("ok")
    p.recipe["limits"] = {"silence": "4s"}
    p.probe.update(command="sleep 987", timeout="6s")
    run = bisector.test(p.load(), "main", bisector.Options(p.work, host="box")).example
    assert (run.symptom.kind, run.symptom.hang_class) == ("hang", "deadlock")
    assert not running("sleep 987")


def test_a_host_that_dies_on_every_bad_commit_still_gives_the_culprit(sshd, project):
    p = project("ok ok bad bad")
    p.probe["command"] = '! grep -q bad "$PREFIX/state" || $THERE/cut KILL all'
    p.recipe["recover"] = sshd.start
    result = p.bisect(HOST)
    assert (result.culprit, result.symptom.kind) == (p.commits[2], "host-died")


@pytest.mark.slow
@pytest.mark.parametrize("cut", ["KILL", "STOP", "KILL all"])
def test_one_loss_at_a_good_commit_is_no_verdict(sshd, project, cut):
    p = project()
    once = f'grep -qx 4 "$PREFIX/number" && mkdir $THERE/once 2>&- && $THERE/cut {cut}'
    p.probe["command"] = f"{once}; {CHECK}"
    p.recipe |= {"recover": sshd.start, "limits": {"silence": "5s"}}
    result = p.bisect(HOST)
    assert (sshd.folder / "once").exists()
    assert (result.culprit, result.other_failures) == (p.commits[5], ())


@pytest.mark.slow
def test_a_dead_host_with_no_recover_stops_the_run(sshd, project):
    p = project("ok bad")
    p.probe["command"] = '! grep -q bad "$PREFIX/state" || $THERE/cut KILL all'
    with pytest.raises(bisector.SetupError, match=r"box went down.*`recover`"):
        p.bisect(HOST)


def test_killing_the_harness_leaves_nothing_running_there(sshd, project):
    p = project()
    p.probe["command"] = "sleep 986"
    harness = subprocess.Popen([*COMMAND, *map(str, p.arguments("--host", "box"))])
    wait_for(lambda: running("sleep 986"))
    harness.kill()
    harness.wait()
    wait_for(lambda: not running("sleep 986"))


def test_doctor_checks_the_host_and_an_unknown_key_is_refused(sshd, tmp_path):
    doctor = ["doctor", "--host", "box", "--work-dir", tmp_path]
    assert "on box, Python 3" in cli(*doctor).stdout
    (sshd.folder / "known").write_text("")
    run = cli(*doctor)
    assert (run.returncode, "Host key verification failed" in run.stdout) == (2, True)


def test_the_host_gets_the_toolchain(sshd, project, shared_cache):
    p = project("ok")
    p.recipe["build"]["conda"] = ["ninja 1.11.*"]
    library = '"${LD_LIBRARY_PATH%%:*}/libgomp.so.1"'
    p.probe["command"] = f'test "$THERE" && ls {library} && grep /conda- /proc/self/mountinfo'
    outcome = bisector.test(p.load(), "main", bisector.Options(p.work, **HOST))
    assert outcome.example.symptom.passed
