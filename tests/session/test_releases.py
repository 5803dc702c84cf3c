"""Releases that a command lists, the command that goes on to the commit, and installed drivers."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import bisector
from bisector.building.release_list import open_releases
from bisector.history.versions import embedded_hash, upstream_version
from bisector.model import Commit
from bisector.process.overlay import with_overlay
from bisector.recipe.known_drivers import (
    driver_of,
    printed_version,
    shipped_releases_of,
    shipped_source_of,
)
from bisector.result import Step
from bisector.session.next_command import next_command
from tests.helpers import CHECK, OCLGRIND, POCL, before_path, cli, cli_json, git


@pytest.mark.parametrize(
    ("version", "upstream", "commit"),
    [
        ("1:22.3.6-1+deb12u1", "22.3.6", None),
        ("23.1.0~rc2-1", "23.1.0-rc2", None),
        ("1.3.2+dfsg1-6+b1", "1.3.2", None),
        ("6.0.r843.g3b6e5c4-2", "6.0", "3b6e5c4"),
        ("24.0~git2311010600.a1b2c3d~oibaf~j", "24.0", "a1b2c3d"),
        ("0.2.0+git20190827-2", "0.2.0", None),
    ],
)
def test_a_packages_version_names_its_source(version, upstream, commit):
    assert (upstream_version(version), embedded_hash(version)) == (upstream, commit)


def releases_of(p, versions):
    recipe = {
        "source": {"releases": versions},
        "built-from": {"recipe": "recipe.yaml", "tag": "acme-$UPSTREAM"},
        "build": {"steps": ['echo $VERSION | sed s/.*-2/bad/ > "$PREFIX/state"']},
        "probes": {"mine": {"command": CHECK}},
    }
    (p.root / "releases.yaml").write_text(yaml.safe_dump(recipe))
    return p.root / "releases.yaml"


def test_the_next_command_finds_the_commit(project):
    p = project("ok bad bad")
    p.load()
    git(p.repo, "tag", "acme-1.0", p.commits[0])
    git(p.repo, "tag", "acme-1.1")
    printed = cli(releases_of(p, ["1.0-1", "1:1.1-2"]), "--work-dir", p.work).stdout
    command = printed.partition("Go on to the commit with:\n")[2].splitlines()[0]
    env = before_path(Path(sys.executable).parent) | {"XDG_CACHE_HOME": str(p.root)}
    run = subprocess.run(command, shell=True, env=env, capture_output=True, text=True)
    assert run.stdout.startswith(f"{p.commits[1]} is the first bad commit")


def test_two_packages_of_one_tag_lead_to_the_packaging(project):
    p = project("ok")
    result = cli_json(releases_of(p, ["1.0-1", "1.0-2"]), "--work-dir", p.work)[1]
    assert (result["next_command"], "in the packaging" in result["notes"][-1]) == (None, True)


def test_the_last_list_of_releases_serves_when_the_command_fails(project):
    p = project("ok")
    recipe = bisector.load_recipe(releases_of(p, {"command": 'cat "$RECIPE_DIR/list"'}))
    (p.root / "list").write_bytes(b"1.0 one file\r\n\r\n1.1\r\n")
    assert open_releases(recipe, p.work, offline=False).variables("1.0")["RELEASE"] == "one file"
    (p.root / "list").unlink()
    releases = open_releases(recipe, p.work, offline=False)
    assert (releases.versions, "No such file" in releases.stale) == (["1.0", "1.1"], True)
    (p.root / "list").write_text("<html>")
    with pytest.raises(
        bisector.InputError, match=r"releases.yaml:\d+: the command printed '<html>"
    ):
        open_releases(recipe, p.work, offline=False)


def test_an_overlay_replaces_the_machines_file_and_keeps_its_others(tmp_path):
    prefix = tmp_path / "prefix"
    (prefix / "etc/OpenCL/vendors").mkdir(parents=True)
    (prefix / "etc/OpenCL/vendors/pocl.icd").write_text("mine")
    before = POCL.read_text()
    script = f"cat {POCL}; echo; ls {POCL.parent}"
    shown = subprocess.check_output(with_overlay(["sh", "-c", script], prefix, tmp_path / "run"))
    assert shown.decode().split() == ["mine", *sorted(os.listdir(POCL.parent))]
    assert POCL.read_text() == before


def test_several_installed_drivers_are_compared_side_by_side(tmp_path):
    """The two drivers pass alone, and have different outputs."""
    kernel = "kernel void k(global int *out) { out[get_global_id(0)] = __clang_major__; }"
    (tmp_path / "k.cl").write_text(kernel)
    (tmp_path / "p.yaml").write_text(
        "kernel: k.cl\nglobal: 4\nargs: {out: {buffer: int, count: 4, role: out}}"
    )
    code, result = cli_json("probe", tmp_path / "p.yaml", "--icd", OCLGRIND, "--icd", POCL)
    kinds = [(each["icd"], each["symptom"]["kind"]) for each in result["drivers"]]
    assert (code, kinds) == (1, [(OCLGRIND, "pass"), (str(POCL), "wrong-result")])
    assert (result["icd"], result["reference"]) == (str(POCL), OCLGRIND)


def test_releases_have_the_switches_and_names_of_their_source():
    driver = driver_of(bisector.load_recipe("pocl-releases"))
    assert {"POCL_WORK_GROUP_METHOD": "cbs"} in driver.workarounds.values()
    assert printed_version(driver, ["OpenCL 3.0 PoCL 7.1  Linux, LLVM 19.1.7"]) == "7.1"
    assert shipped_source_of("/usr/lib/libpocl.so.2.10.0")[0] == "pocl"
    assert shipped_releases_of("pocl") == "pocl-releases"


def test_the_printed_command_packs_a_report_that_needs_nothing_of_this_machine(project):
    p = project("ok")
    (p.root / "check.yaml").write_text(yaml.safe_dump({"command": CHECK}))
    flags = ["--probe", p.root / "check.yaml", "--work-dir", p.work]
    printed = cli(releases_of(p, ["1.0-1", "1.1-2"]), *flags).stdout
    assert "clean build" not in printed
    assert "the same toolchain" not in printed
    command = printed.partition("for a bug report with:\n")[2].splitlines()[0]
    assert cli(*shlex.split(command)[1:], cwd=p.root).returncode == 0
    subprocess.run(["tar", "-xf", "bug.tar.gz"], cwd=p.root, check=True)
    report = (p.root / "bug/report.md").read_text()
    assert report.startswith("## Bisected to 1.1-2")
    assert "Repository" not in report
    repeat = shlex.split(report.rpartition("```sh\n")[2].partition("\n")[0])
    assert repeat[1:] == ["test", "recipe/releases.yaml", "1.1-2", "--probe", "probe/check.yaml"]
    assert cli(*repeat[1:], cwd=p.root / "bug").returncode == 1


def test_with_a_work_directory_no_command_needs_the_recipe(project):
    p = project("ok bad bad")
    cli(*p.arguments("--run", CHECK))
    here = ["--work-dir", p.work]
    assert cli_json("bisect", *here)[1]["culprit"] == p.commits[1]
    assert cli("test", p.commits[0], *here).returncode == 0
    assert "is marked skip" in cli("mark", "main", "skip", *here).stdout
    assert cli("export", *here, "--output", p.root / "all.tar.gz").returncode == 0
    assert "holds no bisection" in cli("test", "main", "--work-dir", p.root / "none").stderr


@pytest.mark.parametrize(
    ("probe", "flag", "needs_a_note"),
    [
        ("vector-add", "--probe vector-add", False),
        ({"kernel": "k.cl", "timeout": "3s"}, "--probe {root}/k.cl", False),
        ({"command": "true", "junit": "r.xml"}, "--probe mine", True),
    ],
)
def test_the_next_command_hands_over_the_probe_and_the_hash_in_a_version(
    project, probe, flag, needs_a_note
):
    p = project("ok")
    (p.root / "k.cl").write_text("kernel void k(global int *out) { out[0] = 1; }")
    versions = {"1.0-1": "good", "1.0.r843.g3b6e5c4-2": "bad"}
    path = releases_of(p, list(versions))
    keys = {"probes": {"mine": probe}, "driver": {"library": "libd.so"}}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | keys))
    run = bisector.Observation(bisector.Symptom(bisector.Kind.PASS))
    steps = [
        Step(Commit(v, "", "", ""), word, True, 1, 0, run, None) for v, word in versions.items()
    ]
    found = bisector.Result(
        bisector.Status.FOUND, *versions, "regression", steps=tuple(steps), bounds=tuple(versions)
    )
    command, notes = next_command(bisector.load_recipe(path), bisector.Options(), found)
    assert "--good acme-1.0 --bad 3b6e5c4" in command
    assert flag.format(root=p.root) in command
    assert ("--timeout 3s" in command, bool(notes)) == ("timeout" in probe, needs_a_note)


@pytest.mark.parametrize("flag", ["--carry", "--patch"])
def test_a_release_has_no_source_to_change(project, flag):
    p = project("ok")
    run = cli("test", releases_of(p, ["1.0-1", "1.1-2"]), "1.0-1", flag, "1.1-2")
    assert (run.returncode, f"{flag}: a release has no source" in run.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "mixing",
    [
        pytest.param('test "${COMPILER_VERSION:-$VERSION}" = $VERSION', id="they do not unpack"),
        pytest.param(
            'test "${COMPILER_VERSION:-$VERSION}" = $VERSION || echo crash > "$PREFIX/state"',
            id="they crash",
        ),
    ],
)
def test_no_layer_is_named_if_the_mixed_releases_do_not_work(project, mixing):
    p = project("ok")
    compiler = 'echo "${COMPILER_VERSION:-$VERSION}" > "$PREFIX/compiler"'
    p.recipe["source"] = {"releases": ["ok", "bad"]}
    p.recipe["build"]["steps"] = ['echo $VERSION > "$PREFIX/state"', compiler, mixing]
    p.recipe["driver"] = {"compiler": ["compiler"]}
    p.probe["command"] = f'grep -q crash "$PREFIX/state" && kill -SEGV $$; {CHECK}'
    result = p.bisect()
    assert (result.culprit, result.layer) == ("bad", None)
    assert "The driver and its compiler changed together" in result.notes[0]
