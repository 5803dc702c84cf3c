"""Histories and repositories as projects have them."""

import subprocess

import pytest

from bisector import Status
from tests.helpers import commit, git, snapshot


def test_a_replaced_package_is_built_again(project):
    p = project("ok")
    p.recipe["source"] = {"releases": ["1.0", "1.1"]}
    p.recipe["build"]["steps"] = ['cp "$RECIPE_DIR"/driver_${VERSION}_* "$PREFIX/state"']
    for state in ("bad", "ok"):
        (p.root / "driver_1.1_amd64").write_text(state)
        assert p.test("1.1").symptom.passed == (state == "ok")


def test_a_build_that_asks_git_is_not_shared_and_sees_new_tags(project):
    p = project("ok")
    empty = commit(p.repo, "Release")
    git(p.repo, "tag", "v1", p.commits[0])
    p.recipe["build"]["steps"] = ['git describe --tags --abbrev=0 > "$PREFIX/state"']
    assert p.test(p.commits[0]).symptom.passed
    assert p.test(empty).symptom.passed
    git(p.repo, "tag", "v2-bad", empty)
    assert p.bisect().culprit == empty


def test_a_change_of_attributes_alone_is_found(project):
    p = project("ok ok ok")
    culprit = commit(p.repo, "Use CRLF", **{".gitattributes": "state text eol=crlf\n"})
    for number in "456":
        commit(p.repo, "Later", number=number)
    p.probe["command"] = '! grep -q "$(printf \'\\r\')" "$PREFIX/state"'
    assert p.bisect().culprit == culprit


def merge_another_history(p, *states):
    git(p.repo, "checkout", "-q", "--orphan", "vendor")
    git(p.repo, "rm", "-rfq", ".")
    theirs = [commit(p.repo, "Theirs", vendor=f"{s} {n}") for n, s in enumerate(states)]
    git(p.repo, "checkout", "-q", "main")
    git(p.repo, "merge", "-q", "--allow-unrelated-histories", "-m", "Merge", "vendor")
    p.recipe["build"]["steps"] = ['cp * "$PREFIX"']
    return theirs


@pytest.mark.parametrize("merge_is_guilty", [False, True])
def test_a_merged_history_without_the_driver_is_not_blamed(project, merge_is_guilty):
    p = project("ok")
    merge_another_history(p, *["bad" if merge_is_guilty else "ok"] * 8)
    merge = git(p.repo, "rev-parse", "HEAD")
    later = [commit(p.repo, "Ours", state=state) for state in ("ok 2", "bad", "bad 2")]
    p.probe["command"] = 'test -e "$PREFIX/state" && ! grep -q bad "$PREFIX"/*'
    result = p.bisect()
    assert result.culprit == (merge if merge_is_guilty else later[1])
    assert any("unrelated history" in note for note in result.notes) == merge_is_guilty


def test_a_merged_history_that_can_be_tested_is_searched(project):
    p = project("ok")
    theirs = merge_another_history(p, "ok", "ok", "bad", "bad")
    p.probe["command"] = '! grep -q bad "$PREFIX"/*'
    assert p.bisect().culprit == theirs[2]


@pytest.mark.parametrize("undoing", ["revert", "by hand"])
def test_the_change_that_is_still_in_force_is_reported(project, undoing):
    p = project("ok ok")
    first = commit(p.repo, "Break", state="bad\n")
    for number in range(10, 19):
        commit(p.repo, "Between", number=str(number))
    if undoing == "revert":
        git(p.repo, "revert", "--no-edit", first)
    else:
        commit(p.repo, "Tidy", state="ok\n")
    second = commit(p.repo, "Break it otherwise", other="bad\n")
    p.recipe["build"]["steps"] = ['cp * "$PREFIX"']
    p.probe["command"] = '! grep -q bad "$PREFIX"/*'
    result = p.bisect()
    assert (result.culprit, result.good) == (second, p.commits[0])
    assert first[:12] in result.notes[0]


def test_a_fix_that_did_not_cure_it_changes_nothing(project):
    p = project("ok ok bad bad")
    commit(p.repo, f"Tidy\n\nFixes: {p.commits[2][:12]}", number="a")
    commit(p.repo, "Later", number="b")
    assert p.bisect().culprit == p.commits[2]


def test_head_may_name_no_branch(project):
    p = project()
    git(p.root, "init", "-q", "--bare", "-b", "master", "mirror.git")
    git(p.repo, "push", "-q", "../mirror.git", "main")
    assert p.bisect(repo=str(p.root / "mirror.git")).status is Status.FOUND


def test_a_partial_clone_may_call_its_remote_anything(project):
    p = project()
    git(p.repo, "config", "uploadpack.allowFilter", "true")
    git(p.repo, "config", "uploadpack.allowAnySHA1InWant", "true")
    git(p.root, "clone", "-q", "-o", "up", "--filter=blob:none", p.repo.as_uri(), "partial")
    before = snapshot(p.root / "partial")
    assert p.bisect(repo=str(p.root / "partial")).culprit == p.commits[5]
    assert snapshot(p.root / "partial") == before


def test_large_files_that_are_only_in_the_clone_are_checked_out(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    p = project("ok")
    subprocess.run(["git", "lfs", "install", "--local", "--skip-repo"], cwd=p.repo, check=True)
    git(p.repo, "remote", "add", "origin", str(p.root / "gone"))
    rule = {".gitattributes": "state filter=lfs -text\n"}
    commit(p.repo, "Use LFS", state="ok too\n", **rule)
    assert p.test().symptom.passed
    culprit = commit(p.repo, "Break", state="bad\n")
    assert p.bisect().culprit == culprit
