import shlex

import pytest

import bisector
from bisector.workspace.workspace import open_workspace
from tests.helpers import cli, commit, git, new_repo

CHECK = '! grep -h bad "$PREFIX/state" "$PREFIX/used"'


@pytest.fixture
def stacked(project, tmp_path, monkeypatch):
    """A project that is built against `lib`. Commit n of each is from day n."""

    def make(own, lib, **entry):
        p = project("ok")
        repo, p.lib = new_repo(tmp_path / "lib"), []
        for day, (ours, theirs) in enumerate(zip(own.split(), lib.split(), strict=True), 1):
            monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-01-{day:02} 10:00 +0000")
            p.lib.append(commit(repo, f"Lib {day}", word=f"{theirs}\n", number=f"{day}\n"))
            monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-01-{day:02} 12:00 +0000")
            p.commits.append(commit(p.repo, f"Own {day}", state=f"{ours}\n", number=f"{day}\n"))
        monkeypatch.delenv("GIT_COMMITTER_DATE")
        del p.commits[0]
        steps = ['cp word "$PREFIX"', f"echo built >> {tmp_path}/count"]
        p.recipe["source"]["good"] = p.commits[0]
        p.recipe["build"]["steps"].append('cat "$PREFIX/word" > "$PREFIX/used"')
        p.recipe["stack"] = {"lib": {"repo": "lib", "build": {"steps": steps}, **entry}}
        p.probe["command"] = CHECK
        return p

    return make


def test_a_pinned_project_is_built_once(stacked, tmp_path):
    p = stacked("ok ok ok bad bad bad", "ok ok ok ok ok ok", at="main")
    assert p.bisect().culprit == p.commits[3]
    assert (tmp_path / "count").read_text() == "built\n"


@pytest.mark.slow
@pytest.mark.parametrize("entry", [{"good": "main~5", "bad": "main"}, {"follow": "main"}], ids=str)
@pytest.mark.parametrize("guilty", ["lib", None])
def test_where_two_moved_the_guilty_project_is_found(stacked, entry, guilty):
    histories = ["ok ok ok ok ok ok", "ok ok ok bad bad bad"]
    p = stacked(*histories[:: 1 if guilty else -1], **entry)
    result = p.bisect()
    assert (result.project, result.culprit) == (guilty, (p.lib if guilty else p.commits)[3])
    assert cli(*shlex.split(result.repeat_command)[1:]).returncode == 1
    assert p.bisect().builds == 0


def test_a_mix_that_does_not_build_blames_nobody(stacked):
    p = stacked("ok ok ok bad", "ok ok ok new", follow="main")
    p.recipe["build"]["steps"].append(
        'case $(cat state "$PREFIX/word" | xargs) in "ok ok"|"bad new") ;; *) exit 1;; esac'
    )
    result = p.bisect()
    assert (result.status, result.culprit) == ("inconclusive", None)
    assert "moved together" in result.reason


def test_a_night_reports_a_change_that_came_with_a_followed_project_going_back(
    stacked, monkeypatch
):
    p = stacked("ok ok", "bad ok", follow="main")
    options = bisector.Options(p.work)
    bisector.hunt(p.load(), options)
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-01-01 13:00 +0000")
    commit(p.repo, "Made with a slow clock", number="3")
    (found,) = bisector.hunt(p.load(), options).regressions
    assert (found.result.candidates, "lib going back" in found.result.reason) == ((), True)


def test_a_project_that_needs_this_one_is_built_on_top(stacked):
    p = stacked("ok ok bad bad", "ok ok ok ok", at="main", needs="self")
    p.recipe["build"]["steps"].pop()
    p.recipe["stack"]["lib"]["build"]["steps"] = ['cp "$PREFIX/state" "$PREFIX/used"']
    p.probe["command"] = '! grep bad "$PREFIX/used"'
    assert p.bisect().culprit == p.commits[2]


def test_explain_reverts_in_the_guilty_project(stacked):
    p = stacked("ok ok ok", "ok ok bad", at="main")
    git(p.root / "lib", "tag", "old", "main~2")
    assert cli(*p.arguments("--pin", "lib=old..main")).returncode == 0
    text = cli("explain", *p.arguments()).stdout
    assert "the revert cures it" in text
    assert "\n  word:1\n" in text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "has no commit"),
        ({"good": "main"}, "go together"),
        ({"at": "x", "needs": "lb"}, "`lib`"),
    ],
)
def test_a_wrong_entry_is_named_with_its_line(stacked, entry, message):
    with pytest.raises(bisector.InputError, match=rf"recipe.yaml:\d+: .*{message}"):
        stacked("ok bad", "ok ok", **entry).bisect()


@pytest.mark.parametrize(("entry", "builds"), [({"at": "main"}, 1), ({"follow": "main"}, 2)])
def test_forgetting_a_build_keeps_only_the_projects_that_do_not_move(stacked, entry, builds):
    p = stacked("ok bad", "ok ok", **entry)
    older, newer = p.commits
    with open_workspace(p.load(), bisector.Options(p.work), None) as space:
        space.built(space.builds, newer, clean=True)
        space.builds.forget({newer}, older, newer)
        space.built(space.builds, newer, clean=True)
        assert space.builder.made == 2 + builds


def test_a_project_cannot_follow_the_dates_of_releases(stacked):
    p = stacked("ok", "ok", follow="main")
    p.recipe["source"] = {"releases": ["1.0"]}
    with pytest.raises(bisector.InputError, match=r"recipe.yaml:\d+: releases have no dates"):
        p.test("1.0")
