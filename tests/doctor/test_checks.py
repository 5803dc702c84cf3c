import os
from pathlib import Path

import pytest

from bisector import Options
from bisector.doctor import checks
from bisector.doctor.drivers import examine_drivers
from bisector.doctor.needs import examine_recipe
from tests.helpers import cli, fake_tool


def test_the_disk_of_a_work_directory_in_the_home_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(checks, "examine_drivers", list)
    findings = checks.examine(None, Options(Path("~/work")))
    assert any(finding.text.startswith(f"{tmp_path} has ") for finding in findings)


def test_a_machine_with_no_driver_or_a_broken_one_gets_a_warning(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    (finding,) = examine_drivers()
    assert (finding.level, "no OpenCL driver is installed" in finding.text) == ("warning", True)
    (tmp_path / "acme.icd").write_text(f"{tmp_path}/libacme.so")
    (tmp_path / "libacme.so").write_text("cut short")
    (finding,) = examine_drivers()
    assert (finding.level, "offers no device" in finding.text) == ("warning", True)
    assert "file too short" in finding.text


def test_a_missing_git_is_a_problem_and_a_forbidden_bubblewrap_a_warning(tmp_path):
    fake_tool(tmp_path, "bwrap", "exit 1")
    run = cli("doctor", env={**os.environ, "PATH": str(tmp_path), "OCL_ICD_VENDORS": str(tmp_path)})
    assert (run.returncode, "git is missing" in run.stdout) == (2, True)
    assert "bubblewrap may not make namespaces" in run.stdout
    assert "apt-get install ccache gdb git\n" in run.stdout


def complaints(p):
    findings = examine_recipe(p.load(), Options(p.work))
    return [(each.level, each.text) for each in findings if each.level != "ok"]


@pytest.mark.parametrize(("states", "level"), [("odd ok", "problem"), ("ok odd ok", "warning")])
def test_a_refused_commit_is_a_problem_only_at_an_end(project, states, level):
    p = project(states)
    p.recipe["build"]["eras"] = [{"when": {"contains": {"state": "odd"}}, "refuse": "too old"}]
    refused = p.commits[-2][:12]
    assert complaints(p) == [(level, f"{p.path}:14: too old (at {refused})")]


def test_each_project_of_a_stack_is_checked(project):
    p = project("ok bad")
    (p.root / "unpacked").mkdir()
    build = {"steps": "make"}
    p.recipe["stack"] = {
        "first": {"repo": "unpacked", "at": "main", "build": build},
        "second": {"repo": "repo", "good": "v9", "bad": "main", "build": build},
    }
    (first_level, first), (second_level, second) = complaints(p)
    assert (first_level, "unpacked is not a git repository" in first) == ("problem", True)
    assert (second_level, "unknown revision 'v9'" in second) == ("problem", True)


def test_a_folder_inside_a_clone_is_a_problem_as_it_is_for_a_run(project):
    p = project("ok bad")
    (p.repo / "src").mkdir()
    p.recipe["source"]["repo"] = "repo/src"
    ((level, text),) = complaints(p)
    assert (level, text.endswith("name the clone's top")) == ("problem", True)
