import os
import subprocess

import pytest
import yaml

from benchmarks.planting import mirror
from bisector.process.sandbox import seen_at
from tests.helpers import cli, cli_json, commit, new_repo


def test_a_view_needs_no_mount_point_and_leaves_none(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/file").write_text("here")
    point = tmp_path / "not/there"
    command = seen_at(
        {point: tmp_path / "real"}, ["sh", "-c", f"touch {tmp_path}/new && cat {point}/file"]
    )
    assert subprocess.check_output(command, text=True) == "here"
    assert not (tmp_path / "not").exists()


def test_a_wrapper_that_passes_no_variables_gets_builds_and_probes(project, teaching):
    p = project()
    p.recipe["vars"] = {"WORD": "in side"}
    p.recipe["build"]["wrapper"] = 'env -i PATH=/usr/bin:/bin "WRAPPED=$WORD"'
    p.recipe["build"]["steps"] += ['test "$WRAPPED" = "in side"', f'cp {teaching} "$PREFIX"']
    p.recipe["driver"] = {"library": teaching.name}
    p.probe["command"] = f'test "$WRAPPED" || exit 125; {p.probe["command"]}'
    assert p.bisect().culprit == p.commits[5]
    assert p.test(probe="vector-add").symptom.passed


def test_a_missing_root_is_named_with_the_command_that_makes_one(project):
    p = project()
    p.recipe["build"] |= {"root": "old", "debian": {"suite": "bullseye", "packages": ["gcc"]}}
    for run in (cli(*p.arguments()), cli("doctor", *p.arguments())):
        assert run.returncode == 2
        assert f"--include=gcc bullseye {p.root}/old" in run.stdout + run.stderr


@pytest.fixture
def bullseye(tmp_path):
    command = ["mmdebstrap", "--quiet", "--mode=chrootless", "--variant=extract", "--format=tar"]
    command += ["--include=beignet-opencl-icd,dash,coreutils,libc-bin,base-files,grep"]
    subprocess.run([*command, "bullseye", tmp_path / "root.tar", mirror()], check=True)
    (tmp_path / "root").mkdir()
    unpack = ["tar", "-xf", tmp_path / "root.tar", "--exclude=./dev", "-C", tmp_path / "root"]
    subprocess.run(unpack, check=True)
    return tmp_path / "root"


def test_beignets_own_compiler_runs_in_an_older_root(bullseye, tmp_path):
    steps = ['mkdir "$PREFIX/lib" && cp -r /usr/lib/*/beignet "$PREFIX/lib"']
    steps += ["grep bullseye /etc/os-release", "! echo > /usr/written"]
    recipe = {"version": 1, "extends": "beignet", "vars": {"ROOT": str(bullseye)}}
    recipe["build"] = {"steps": steps, "requires": [], "eras": [], "tools": {"LLVM_CONFIG": "sh"}}
    (tmp_path / "r.yaml").write_text(yaml.safe_dump(recipe))
    repo = new_repo(tmp_path / "repo")
    commit(repo, "Start", file="")
    test = ["test", tmp_path / "r.yaml", "main", "--repo", repo, "--work-dir", tmp_path / "w"]
    assert cli_json(*test, "--probe", "compile")[1]["symptom"]["kind"] == "pass"
    (tmp_path / "k.cl").write_text("kernel void f() { nonsense; }")
    env = {**os.environ, "KERNEL": str(tmp_path / "k.cl")}
    symptom = cli_json(*test, "--probe", "compile", env=env)[1]["symptom"]
    assert (symptom["kind"], "nonsense" in symptom["detail"]) == ("compile-error", True)
    assert "offers no device" in cli_json(*test)[1]["symptom"]["detail"]
