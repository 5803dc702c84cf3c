import os
import subprocess

import pytest
import yaml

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


def test_a_missing_root_is_an_error_unless_it_can_be_made(project):
    p = project()
    p.recipe["build"]["root"] = "old"
    assert f"there is no root at {p.root}/old" in cli(*p.arguments()).stderr
    p.recipe["build"]["debian"] = {"suite": "bullseye", "packages": ["gcc-10"]}
    for run in (cli(*p.arguments("--offline")), cli("doctor", *p.arguments("--offline"))):
        assert run.returncode == 2
        assert "fetch a bullseye root with gcc-10" in run.stdout + run.stderr


@pytest.mark.slow
def test_beignets_own_compiler_runs_in_a_root_that_is_made_for_it(shared_cache, tmp_path):
    steps = ['mkdir "$PREFIX/lib" && cp -r /usr/lib/*/beignet "$PREFIX/lib"']
    steps += ["grep bullseye /etc/os-release", "! echo > /usr/written"]
    recipe = {"version": 1, "extends": "beignet", "driver": {"gpu": "none"}}
    recipe["build"] = {"steps": steps, "eras": [], "toolchains": [], "requires": ["dpkg<1.21"]}
    recipe["build"]["tools"] = {"LLVM_CONFIG": "sh"}
    recipe["build"]["debian"] = {"suite": "bullseye", "packages": ["beignet-opencl-icd"]}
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
    assert cli_json(*test, "--probe", "emits-code")[1]["symptom"]["kind"] == "pass"
    assembly = [*test, "--probe", "precision-assembly"]
    assert cli_json(*assembly)[1]["symptom"]["kind"] == "pass"  # 1.3.2 keeps the two apart.
    (tmp_path / "k.cl").write_text("kernel void f(global float *x) { *x = mad(x[1], x[2], x[3]); }")
    fused = [*test, "--probe", tmp_path / "k.cl", "--compile-for", "hsw", "--bad-if", r"\bmad\("]
    assert cli_json(*fused)[1]["symptom"]["kind"] == "failed"
