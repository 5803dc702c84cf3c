"""`test` with a patch, and with the change of another commit."""

import shlex

import pytest

import bisector
from bisector.hunting.patch_check import check_patch
from tests.helpers import CHECK, cli, cli_json, commit, git

GAP = "\n//" * 8 + "\n"


def source(first, second):
    return f"int a = {first};{GAP}int b = {second};{GAP}int main() {{ return a + b; }}\n"


def checked(p, revision, patched_source):
    git(p.repo, "checkout", "-q", revision)
    (p.repo / "main.c").write_text(patched_source)
    (p.root / "try.patch").write_text(git(p.repo, "diff") + "\n")
    git(p.repo, "checkout", "-qf", "main")
    options = bisector.Options(p.work)
    return check_patch(p.load(), revision, p.root / "try.patch", options, lambda event: None)


def kinds(check):
    return check.without_patch.example.symptom.kind, check.with_patch.example.symptom.kind


@pytest.fixture
def p(project):
    """`p.broken` does not build, and the next commit mends that. Both fail the probe."""
    p = project("ok")
    p.broken = commit(p.repo, "Break", **{"main.c": source("gone", 1)})
    commit(p.repo, "Mend", **{"main.c": source(0, 1)})
    p.recipe["build"]["steps"] = ['cc main.c -o "$PREFIX/app"']
    p.probe["command"] = '"$PREFIX/app"'
    return p


def test_both_sides_get_the_same_repair_unless_the_patch_changes_whether_it_builds(p):
    assert kinds(checked(p, p.broken, source(0, 0))) == ("build-failed", "pass")
    check = checked(p, p.broken, source("gone", 0))
    assert (kinds(check), check.passed) == (("failed", "pass"), True)
    assert "It was built with" in str(check)
    # The repair that is now known would mend this patch's own error.
    assert kinds(checked(p, "main", source("gone", 0))) == ("failed", "build-failed")


def test_a_missing_gpu_stops_it_before_any_build(p, monkeypatch):
    monkeypatch.setattr("bisector.testing.set_up_faults.missing_gpu", lambda recipe: "no GPU")
    with pytest.raises(bisector.SetupError, match="no GPU"):
        checked(p, "main", source(0, 0))
    assert not p.work.exists()


def test_a_report_says_what_was_carried_back_and_its_command_repeats_the_failure(project):
    """The fault comes while the driver is dead, and shows only once a later commit mends that."""
    p = project("ok")
    commit(p.repo, "Kill the driver", driver="dead\n")
    p.recipe["source"]["good"] = git(p.repo, "rev-parse", "HEAD")
    culprit = commit(p.repo, "Break", state="bad\n")
    mender = commit(p.repo, "Mend the driver", driver="works\n")
    works = 'grep -q works "$PREFIX/driver"'
    p.recipe["build"]["steps"] = ['cp state driver "$PREFIX"']
    p.probe["command"] = f"! {works} || {{ {CHECK}; }}"
    p.recipe["probes"]["works"] = {"command": works}
    p.recipe["sanity"] = "works"
    result = cli_json(*p.arguments("--probe", "check"))[1]
    assert result["culprit"] == culprit
    report = cli("report", *p.arguments()).stdout
    assert f"rests on builds with the change of {mender[:12]}" in report
    code, repeated = cli_json(*shlex.split(result["repeat_command"])[1:])
    assert (code, repeated["symptom"]["kind"]) == (1, "failed")
    assert p.test(culprit, probe="check").symptom.passed
