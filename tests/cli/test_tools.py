import json
import os
import re
import shutil

import jsonschema
import pytest
import yaml

import bisector
from bisector.shipped_files import shipped_probes, shipped_recipes
from tests.helpers import cli, cli_json, commit, new_repo


@pytest.mark.parametrize("name", shipped_recipes())
def test_doctor_names_what_each_shipped_recipe_lacks(tmp_path, name):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    run = cli("doctor", name, env={**os.environ, "PATH": str(tmp_path)})
    # What conda-forge has is fetched, and is no problem. A root needs tools to be made with.
    assert run.returncode == (2 if re.match("mesa|libclc|intel|debian|rocm", name) else 0)
    assert (f"{name}.yaml" if run.returncode else "fetch") in run.stdout
    assert re.search("sudo apt-get install .*bubblewrap ccache", run.stdout)


def test_doctor_checks_versions_and_revisions(project):
    p = project()
    assert cli("doctor", *p.arguments()).returncode == 0
    p.recipe["build"]["requires"] = ["git>=99"]
    p.recipe["source"]["good"] = "v9"
    run = cli("doctor", *p.arguments())
    assert (run.returncode, run.stdout.count("problem")) == (2, 2)
    assert not p.work.exists()


@pytest.mark.parametrize(
    "files",
    [
        {"CMakeLists.txt": "project(d C)\nadd_library(d SHARED d.c)\ninstall(TARGETS d)\n"},
        {"meson.build": "project('d', 'c')\nshared_library('d', 'd.c', install: true)\n"},
    ],
    ids=["cmake", "meson"],
)
def test_init_writes_a_recipe_that_builds(tmp_path, files):
    repo = new_repo(tmp_path / "my: driver")
    commit(repo, "Start", **files, **{"d.c": "int d;\n", "d.icd.in": "@DIR@/libd.so\n"})
    assert cli("init", repo, cwd=tmp_path).returncode == 0
    assert cli("init", repo, cwd=tmp_path).returncode == 2
    result = cli_json("test", tmp_path / "recipe.yaml", "HEAD", "--work-dir", tmp_path / "w")[1]
    assert "libd.so loads, but offers no platform" in result["symptom"]["detail"]


@pytest.mark.parametrize(
    ("kind", "files"), [("recipe", shipped_recipes), ("probe", shipped_probes)]
)
def test_the_schema_takes_shipped_files_and_refuses_a_typo(kind, files):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema", kind).stdout))
    for path in files().values():
        # Editors read YAML 1.2, in which a date is text.
        validator.validate(json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)))
    assert not validator.is_valid({"verison": 1})


def test_a_shell_has_that_build_as_its_only_driver(project, teaching):
    p = project("ok")
    p.recipe["build"]["steps"] = [f'cp {teaching} "$PREFIX"']
    p.recipe["driver"] = {"library": teaching.name}
    run = cli("shell", *p.arguments("main"), input="clinfo -l; exit 7")
    assert (run.returncode, run.stdout.count("Platform")) == (7, 1)
    assert "Teaching" in run.stdout


def test_no_shell_is_opened_for_a_commit_that_does_not_build(project):
    run = cli("shell", *project("broken").arguments("main"), input="exit 7")
    assert (run.returncode, "gives no driver: build-failed" in run.stderr) == (2, True)


def test_the_store_is_listed_verified_and_pruned(project):
    p = project()
    p.recipe["build"]["steps"].append('head -c 1000000 /dev/zero > "$PREFIX/shared"')
    builds = p.bisect().builds
    listing = cli("cache", "list", "--work-dir", p.work).stdout
    assert listing.count("stored") == builds
    assert "\n1.0 MB in " in listing
    assert cli("cache", "verify", "--work-dir", p.work).returncode == 0
    stored = next(f for f in (p.work / "store/objects").iterdir() if f.read_bytes() == b"5\n")
    stored.write_text("6\n")
    assert cli("cache", "verify", "--work-dir", p.work).returncode == 1
    assert "freed 1.0 MB" in cli("cache", "prune", "--work-dir", p.work).stdout
    assert (p.bisect().culprit, p.bisect().builds) == (p.commits[5], 0)
    assert p.test(p.commits[4]).symptom.passed


def test_the_store_keeps_under_its_limit(project):
    p = project()
    p.recipe["build"]["steps"].append('head -c 100000 /dev/urandom > "$PREFIX/own"')
    p.recipe["limits"] = {"store": "250 kB"}
    assert p.bisect().culprit == p.commits[5]
    assert 200_000 < sum(f.stat().st_size for f in (p.work / "store/objects").iterdir()) <= 250_000


@pytest.mark.parametrize("metric", [False, True])
def test_marks_are_believed_until_they_are_taken_back(project, metric):
    p = project("9 9 9 9 9 5 5 5" if metric else "ok ok ok ok ok bad bad bad")
    if metric:
        p.probe.update(command='cat "$PREFIX/state"', metric={"pattern": "(.)", "better": "higher"})

    def after(number, verdict):
        assert cli("mark", *p.arguments(p.commits[number], verdict)).returncode == 0
        return p.bisect()

    assert [c.hash for c in after(4, "skip").candidates] == p.commits[4:6]
    result = after(4, "bad")
    assert result.culprit == p.commits[4]
    assert [step.commit.hash for step in result.steps if step.marked] == [p.commits[4]]
    assert after(4, "clear").culprit == p.commits[5]


def test_init_leaves_the_steps_open_for_an_unknown_build_system(tmp_path):
    commit(new_repo(tmp_path / "repo"), "Start", file="")
    run = cli("init", "repo", cwd=tmp_path)
    assert (run.returncode, "fill in `build.steps`" in run.stdout) == (0, True)
    assert (
        "no steps yet" in cli("test", "recipe.yaml", "HEAD", "--work-dir", "w", cwd=tmp_path).stdout
    )


def test_the_store_of_a_recipe_is_found_without_a_work_directory(project):
    p = project("ok")
    bisector.test(p.load(), "main")
    assert p.commits[0][:12] in cli("cache", "list", p.path).stdout
