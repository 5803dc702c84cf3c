import json
import os
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.helpers import COMMAND, before_path, cli, cli_json, fake_tool, running, wait_for

STATES = "ok " * 23 + "bad " * 17
UNTOUCHED = '! env | grep -E "^(DASK_|OMP_NUM_THREADS|MALLOC_TRIM|PYTHONHASHSEED)"'


def start(p, *flags):
    command = [*COMMAND, *map(str, p.arguments("--json", *flags))]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def nothing_left(p):
    def ours():
        found = psutil.process_iter(["environ"])
        return [
            e for e in found if (e.info["environ"] or {}).get("BISECT_DRIVER_OWNER") == str(p.work)
        ]

    wait_for(lambda: not ours())


def test_builds_run_side_by_side_at_the_same_paths_and_on_loopback(project):
    p, log = project(STATES), "$RECIPE_DIR/log"
    p.recipe["build"]["steps"] += [
        UNTOUCHED,
        f'echo "+ $PREFIX" >> {log}; sleep 1; echo - >> {log}',
    ]
    p.probe["command"] = f"{UNTOUCHED} || exit 125; {p.probe['command']}"
    harness = start(p, "--workers", "3")
    wait_for((p.root / "log").exists)
    tree = [psutil.Process(harness.pid), *psutil.Process(harness.pid).children(recursive=True)]
    pids = {process.pid for process in tree}
    ports = [c for c in psutil.net_connections() if c.pid in pids and c.status == "LISTEN"]
    out, err = harness.communicate()
    assert json.loads(out)["culprit"] == p.commits[23], err
    assert "Traceback" not in err
    assert {port.laddr.ip for port in ports} == {"127.0.0.1"}
    lines = (p.root / "log").read_text().splitlines()
    assert lines[:2] == [f"+ {p.work}/prefix"] * 2
    assert p.bisect().builds == 0
    wait_for(
        lambda: not any(process.is_running() and process.status() != "zombie" for process in tree)
    )


def test_a_build_that_no_longer_matters_is_stopped(project):
    p = project(STATES)
    p.recipe["build"]["steps"].append(
        "[ $(cat number) -lt 1 -o $(cat number) -gt 12 ] || sleep 985"
    )
    code, result = cli_json(*p.arguments("--workers", "5"), timeout=200)
    assert (code, result["culprit"]) == (0, p.commits[23])
    assert not running("sleep 985")


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["worker", "harness"])
def test_a_kill_in_mid_build_loses_only_that_build(project, victim):
    p, seconds = project(STATES), 983 + (victim == "worker")
    p.recipe["build"]["steps"].append(
        f"if [ $(cat number) = 0 ] && mkdir {p.root}/once; then sleep $(({seconds})); fi"
    )
    p.probe["command"] = f"{UNTOUCHED} || exit 125; {p.probe['command']}"
    harness = start(p, "--workers", "2")
    wait_for(lambda: running(f"sleep {seconds}"))
    parents = running(f"sleep {seconds}")[0].parents()
    worker = next(each for each in parents if "forkserver" in " ".join(each.cmdline()))
    (worker if victim == "worker" else harness).kill()
    out = harness.communicate()[0]
    wait_for(lambda: not running(f"sleep {seconds}"))
    result = json.loads(out) if victim == "worker" else cli_json(*p.arguments("--workers", "2"))[1]
    assert result["culprit"] == p.commits[23]
    nothing_left(p)


def test_a_metric_is_not_measured_beside_a_build(project):
    p = project("ok ok ok ok ok bad bad bad")
    p.recipe["build"]["steps"].append("sleep 0.7$((7))")
    busy = 'grep -qs "0[.]77" /proc/[0-9]*/cmdline && touch beside'
    p.probe["command"] = f'{busy}; grep -q bad "$PREFIX/state" && echo 5 || echo 9'
    p.probe["metric"] = {"pattern": r"(\d)", "better": "higher"}
    assert cli_json(*p.arguments("--workers", "3"))[1]["culprit"] == p.commits[5]
    assert not (p.root / "beside").exists()


@contextmanager
def cluster(root, hidden, *environments):
    """Workers that cannot see the folder `hidden`, and have caches of their own."""
    dask, file = [sys.executable, "-m", "dask"], root / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", file]
    started = [subprocess.Popen([*dask, "scheduler", "--port", "0", *local])]
    try:
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        for n, env in enumerate(environments):
            apart = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", hidden, "--die-with-parent"]
            worker = [*apart, *dask, "worker", "--nthreads", "1", "--no-nanny", *local]
            started.append(subprocess.Popen(worker, env={**env, "XDG_CACHE_HOME": f"{root}/{n}"}))
        yield json.loads(file.read_text())["address"]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_needs_no_shared_files_and_refuses_another_toolchain(
    project, tmp_path_factory, shared_cache
):
    p, root = project(), tmp_path_factory.mktemp("cluster")
    subprocess.run(["git", "-C", p.repo, "tag", "v1", p.commits[0]], check=True)
    fake_tool(p.root, "install", 'head -c 9000000 /dev/zero > "$PREFIX/big"; git describe --tags')
    p.recipe["build"]["steps"] += ['"$RECIPE_DIR/install"', UNTOUCHED]
    p.recipe["build"]["conda"] = ["ninja 1.11.*"]
    p.recipe["build"]["steps"].append('"$CONDA_PREFIX/bin/ninja" --version')
    fake_tool(root / "bin", "cc", "echo 'cc (Other) 1.0'")
    with cluster(root, p.root, os.environ, before_path(root / "bin")) as address:
        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, 60)
        run = cli(*p.arguments("--scheduler", address))
    assert f"{p.commits[5]} is the first bad commit" in run.stdout
    assert "is refused: cc is 'cc (Other) 1.0' there" in run.stderr
    assert (p.work / "prefix/big").stat().st_size == 9_000_000


def test_without_dask_everything_else_works_and_workers_says_what_to_install(project):
    p = project()
    code = "import sys; sys.modules.update(distributed=None, dask=None);"
    code += "import bisector.cli as c; c.main()"
    command = [sys.executable, "-c", code, *p.arguments()]
    run = subprocess.run([*command, "--workers", "2"], capture_output=True, text=True)
    assert (run.returncode, "pip install '.[dask]'" in run.stderr) == (2, True)
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_a_slot_sees_the_users_files_and_cannot_write_to_their_clone(project):
    p = project()
    fake_tool(p.root, "step", 'touch "$RECIPE_DIR/repo/written" || true')
    p.recipe["build"]["steps"].append('"$RECIPE_DIR/step"')
    p.work = p.root
    assert cli_json(*p.arguments("--workers", "1"))[1]["culprit"] == p.commits[5]
    assert not (p.repo / "written").exists()
