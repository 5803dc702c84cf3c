import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from bisector import InputError, SetupError, Status
from bisector.history import Clone, GitBisect, GitError, Worktree
from bisector.history.bisect import verdicts_in
from bisector.history.variants import hunks_of, with_hunks
from tests.helpers import cli, commit, git, new_repo, snapshot


def test_a_dirty_clone_in_mid_bisection_is_only_read(project):
    p = project()
    git(p.repo, "bisect", "start", "main", p.commits[0])
    (p.repo / "state").write_text("edited\n")
    (p.repo / "untracked").touch()
    before = snapshot(p.repo)
    assert p.bisect().culprit == p.commits[5]
    assert snapshot(p.repo) == before


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["search", "git"])
@pytest.mark.parametrize("find", ["regression", "fix"])
def test_the_log_replays_to_the_same_commit(project, strategy, find):
    states = (
        "ok ok broken ok ok bad bad bad" if find != "fix" else "bad bad broken bad bad ok ok ok"
    )
    p = project(states)
    ends = {"good": "main", "bad": p.commits[0]} if find == "fix" else {}
    result = p.bisect({"strategy": strategy, "find": find}, **ends)
    assert result.culprit == p.commits[5]
    assert f"{p.commits[5]} is the first" in git(p.repo, "bisect", "replay", result.bisect_log)


def test_the_git_strategy_builds_what_git_picks(project):
    p = project("ok " * 6 + "bad " * 14)
    result = p.bisect({"strategy": "git"})
    git(p.repo, "bisect", "start", "main", p.commits[0])
    git(p.repo, "bisect", "run", "grep", "-q", "ok", "state")
    picked = [line.split()[-1] for line in git(p.repo, "bisect", "log").splitlines()]
    assert [step.commit.hash for step in result.steps[2:]] == [
        word for word in picked if word in p.commits
    ]


def test_revisions_mean_what_they_mean_in_the_users_clone(project, tmp_path):
    p = project()
    git(tmp_path, "clone", "-q", "repo", "mine")
    git(tmp_path / "mine", "reset", "-q", "--hard", p.commits[1])
    result = p.bisect(repo=str(tmp_path / "mine"), good="HEAD", bad="origin/main")
    assert (result.good, result.culprit) == (p.commits[1], p.commits[5])
    newer = commit(tmp_path / "mine", "Made after the private clone", state="bad\n")
    short = p.commits[1][:8].upper()
    assert p.bisect(repo=str(tmp_path / "mine"), good=short, bad="HEAD").culprit == newer


def test_a_url_is_fetched_again(project):
    p = project("ok ok bad")
    assert p.bisect(repo=p.repo.as_uri()).culprit == p.commits[2]
    fix = commit(p.repo, "Fix", state="ok\n")
    result = p.bisect({"find": "fix"}, repo=p.repo.as_uri(), bad=p.commits[2], good="origin/main")
    assert result.culprit == fix


@pytest.mark.parametrize(
    ("ends", "words"),
    [
        ({"good": "v9"}, "--good: unknown revision 'v9'"),
        ({"good": "--all"}, "looks like an option"),
        ({"good": "main"}, "the same commit"),
        ({"good": "main", "bad": "main~3"}, "swap them, or pass --find fix"),
        ({"good": "twice"}, "names more than one thing"),
        ({"good": "main~2..main"}, "unknown revision"),
        ({"repo": "/no/such/place"}, "there is no directory"),
    ],
)
def test_ends_that_cannot_be_bisected(project, ends, words):
    p = project()
    git(p.repo, "tag", "twice", p.commits[1])
    git(p.repo, "branch", "twice", p.commits[2])
    with pytest.raises(InputError, match=words):
        p.bisect(**ends)


def test_an_unknown_revision_in_the_recipe_gives_its_line(project):
    p = project()
    p.recipe["source"]["good"] = "nowhere"
    run = cli(*p.arguments())
    assert run.returncode == 2
    assert "recipe.yaml:4: unknown revision 'nowhere'" in run.stderr


def test_a_shallow_clone_works_as_far_as_it_goes(project, tmp_path):
    p = project()
    git(tmp_path, "clone", "-q", "--depth=5", p.repo.as_uri(), "shallow")
    with pytest.raises(InputError, match="--unshallow"):
        p.bisect(repo=str(tmp_path / "shallow"))
    assert p.bisect(repo=str(tmp_path / "shallow"), good=p.commits[3]).culprit == p.commits[5]
    git(tmp_path / "shallow", "fetch", "-q", "--unshallow")
    assert p.bisect(repo=str(tmp_path / "shallow")).culprit == p.commits[5]


def test_personal_git_settings_change_nothing(project, tmp_path, monkeypatch):
    p = project()
    hook = tmp_path / "hooks" / "post-checkout"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ntouch {tmp_path}/hooked\n")
    hook.chmod(0o755)
    (tmp_path / "config").write_text(
        f"[color]\nui=always\n[core]\nautocrlf=true\nhooksPath={hook.parent}\n"
        "[format]\npretty=oneline\n[log]\ndecorate=full\nshowSignature=true\n"
    )
    p.probe["command"] = 'test "$(cat "$PREFIX/state")" = ok'
    other = new_repo(tmp_path / "other")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    assert p.bisect().candidates[0].subject == "Change 5"
    assert not (tmp_path / "hooked").exists()


def test_a_merge_can_be_the_culprit(project):
    p = project("ok")
    p.recipe["build"]["steps"] = ['cat state left right > "$PREFIX/state" || true']
    p.probe["command"] = 'test "$(grep -c half "$PREFIX/state")" != 2'
    git(p.repo, "checkout", "-qb", "side")
    right = commit(p.repo, "Right", right="half\n")
    git(p.repo, "checkout", "-q", "main")
    left = commit(p.repo, "Left", left="half\n")
    git(p.repo, "merge", "-q", "side", "-m", "Merge")
    merge = git(p.repo, "rev-parse", "HEAD")
    commit(p.repo, "Later", number="9")
    result = p.bisect()
    assert result.culprit == merge
    assert {left, right, merge} <= {step.commit.hash for step in result.steps if step.clean}


@pytest.mark.parametrize("base", [3, 6])
def test_a_good_release_on_a_side_branch(project, base):
    p = project()
    git(p.repo, "checkout", "-qb", "stable", p.commits[base])
    commit(p.repo, "Release", state="ok\n", number="stable")
    result = p.bisect(good="stable")
    if base < 5:
        assert result.culprit == p.commits[5]
    else:
        assert (result.status, result.culprit) == (Status.INCONCLUSIVE, None)
        assert f"the merge base {p.commits[base]} is bad" in result.reason


@pytest.mark.parametrize("checked_out", [True, False])
def test_submodules_follow_each_commit(project, tmp_path, checked_out):
    p = project("ok")
    inner = new_repo(tmp_path / "inner")
    states = [commit(inner, "Inner", state=f"{state}\n") for state in ("ok", "fine", "bad")]
    git(p.repo, "submodule", "add", "-q", "../inner", "inner")
    outer = []
    for state in (*states, states[-1]):
        git(p.repo / "inner", "checkout", "-q", state)
        outer.append(commit(p.repo, "Move the submodule"))
    p.recipe["build"]["steps"] = ['cp inner/state "$PREFIX"']
    if checked_out:
        inner.rename(tmp_path / "gone")  # only the user's own copy is left
    else:
        (tmp_path / "deep").mkdir()
        git(tmp_path, "clone", "-q", "repo", "deep/mine")
    repo = p.repo if checked_out else tmp_path / "deep" / "mine"
    result = p.bisect(repo=str(repo), good=outer[0])
    assert (result.project, result.culprit, result.outer.hash) == ("inner", states[2], outer[2])


def test_a_clone_whose_objects_are_a_link(project, tmp_path):
    p = project("ok bad bad")
    (p.repo / ".git/objects").rename(tmp_path / "objects")
    (p.repo / ".git/objects").symlink_to(tmp_path / "objects")
    assert p.bisect().culprit == p.commits[1]


def test_a_replace_ref_joins_an_older_history(project):
    p = project("ok bad bad")
    git(p.repo, "checkout", "-q", "--orphan", "later")
    start = commit(p.repo, "Start afresh", number="3")
    commit(p.repo, "Go on", number="4")
    git(p.repo, "replace", "--graft", start, p.commits[-1])
    git(p.repo, "branch", "-D", "main")
    assert p.bisect(bad="later").culprit == p.commits[1]


@pytest.fixture
def with_a_lost_submodule(project, tmp_path):
    p = project("ok")
    for name in ("lost", "kept"):
        commit(inner := new_repo(tmp_path / name), "Inner", file=name)
        git(p.repo, "submodule", "add", "-q", inner, name)
    p.commits = [commit(p.repo, "Change", state=s) for s in ("ok", "fine", "bad", "bad\n")]
    shutil.rmtree(tmp_path / "lost")
    shutil.rmtree(p.repo / ".git/modules/lost")
    p.recipe["source"]["good"] = p.commits[0]
    p.recipe["build"]["steps"].append("test -f kept/file")
    return p


def test_a_submodule_that_cannot_be_fetched_gets_one_warning(with_a_lost_submodule):
    p = with_a_lost_submodule
    run = cli(*p.arguments(), env={**os.environ, "GIT_TRACE": str(p.root / "trace")})
    assert run.stdout.startswith(p.commits[2])
    assert run.stderr.count("the submodule lost cannot be fetched") == 1
    clones = re.findall(r"built-in: git clone .*/lost ", (p.root / "trace").read_text())
    assert len(clones) in (1, 2)  # Git itself may try twice, in the one attempt that it is given.


def test_a_build_that_fails_without_its_submodule_names_it(with_a_lost_submodule):
    p = with_a_lost_submodule
    p.recipe["build"]["steps"].append("test -f lost/file")
    run = cli(*p.arguments())
    assert (run.returncode, "the submodule lost could not be fetched" in run.stderr) == (2, True)


@pytest.mark.parametrize(("wanted", "kind"), [(["./kept/"], "pass"), (False, "build-failed")])
def test_the_recipe_chooses_the_submodules(with_a_lost_submodule, wanted, kind):
    p = with_a_lost_submodule
    p.recipe["source"]["submodules"] = wanted
    run = cli("test", *p.arguments(p.commits[0], "--json"))
    assert (json.loads(run.stdout)["symptom"]["kind"], "lost" in run.stderr) == (kind, False)


def clone_of(origin, folder):
    return Clone(origin, folder / "private.git", {}, "--repo")


def test_a_submodules_commit_that_the_users_copy_lacks_comes_from_its_url(project, tmp_path):
    p = project("ok")
    commit(inner := new_repo(tmp_path / "inner"), "Old", state="old")
    git(p.repo, "submodule", "add", "-q", "../inner", "inner")
    git(p.repo, "update-index", "--cacheinfo", f"160000,{commit(inner, 'New', state='new')},inner")
    git(p.repo, "commit", "-qm", "Move the submodule without fetching it")
    before = snapshot(p.repo)
    clone = clone_of(p.repo, tmp_path)
    tree = Worktree(clone.git, clone.local, tmp_path / "source")
    tree.check_out(clone.resolve("main", "--bad"), pristine=True)
    assert tree.update_submodules(True, ()) == []
    assert (tree.path / "inner/state").read_text() == "new"
    assert snapshot(p.repo) == before


def test_the_locks_of_a_killed_git_do_not_stop_the_next_run(project, tmp_path):
    p = project("ok")
    path = clone_of(p.repo.as_uri(), tmp_path).path
    for name in ("config.lock", "refs/heads/main.lock"):
        (path / name).touch()
    newer = commit(p.repo, "Later")
    assert clone_of(p.repo.as_uri(), tmp_path).resolve("main", "--bad") == newer


def test_a_url_that_cannot_be_cloned_leaves_no_clone(tmp_path):
    with pytest.raises(InputError, match=r"--repo: cannot clone file://.*/absent"):
        clone_of((tmp_path / "absent").as_uri(), tmp_path)
    assert not (tmp_path / "private.git").exists()


def test_git_must_be_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="git is not installed"):
        clone_of(tmp_path, tmp_path)


def test_large_files_are_copied_from_another_file_system(project):
    p = project("ok")
    (p.repo / ".git/lfs/objects/ab").mkdir(parents=True)
    (p.repo / ".git/lfs/objects/ab/abcd").write_text("large")
    with TemporaryDirectory(dir="/dev/shm") as elsewhere:
        copies = clone_of(p.repo, Path(elsewhere)).path.glob("lfs/objects/ab/*")
        assert {copy.name: copy.read_text() for copy in copies} == {"abcd": "large"}


@pytest.mark.parametrize("by_an_old_git", [False, True])
def test_a_file_that_a_partial_clone_cannot_fetch_is_not_taken_for_missing(
    project, tmp_path, monkeypatch, by_an_old_git
):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    p = project("first second third")
    git(p.repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", p.repo.as_uri(), "partial")
    if by_an_old_git:
        git(tmp_path / "partial", "config", "--unset", "remote.origin.promisor")
        git(tmp_path / "partial", "config", "extensions.partialClone", "origin")
    clone = clone_of(tmp_path / "partial", tmp_path)
    assert clone.text(p.commits[0], "state") == "first"
    p.repo.rename(tmp_path / "gone")
    second = p.commits[1]
    assert clone.change_texts([second], {second: ["state"]}) == {second: "Change 1"}
    assert clone.text(second, "absent") is None
    with pytest.raises(GitError, match=f"git cannot read {second}:state"):
        clone.text(second, "state")


def test_a_short_hash_of_two_commits_names_neither(tmp_path):
    repo = new_repo(tmp_path / "repo")
    empty = "commit refs/heads/main\ncommitter Test <test@example.org> 0 +0000\ndata 0\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo, input=empty * 999, text=True)
    starts = [name[:4] for name in git(repo, "rev-list", "main").split()]
    with pytest.raises(InputError, match="give more digits"):
        clone_of(repo, tmp_path).resolve(max(starts, key=starts.count), "--good")


@pytest.mark.parametrize("find_fix", [False, True])
def test_the_verdicts_are_read_back_from_gits_log(project, tmp_path, find_fix):
    p = project("ok ok ok")
    older, newer = ("bad", "good") if find_fix else ("good", "bad")
    session = GitBisect(clone_of(p.repo, tmp_path), tmp_path / "log", find_fix=find_fix)
    assert verdicts_in(session.log) == {}
    session.conclude(dict(zip(p.commits, (older, "skip", newer), strict=True)))
    assert verdicts_in(session.log) == {p.commits[0]: older, p.commits[2]: newer}


def test_a_file_that_becomes_a_link_is_one_hunk(project, tmp_path):
    p = project("ok")
    (p.repo / "number").unlink()
    (p.repo / "number").symlink_to("state")
    change = commit(p.repo, "Link", state="bad\n")
    clone = clone_of(p.repo, tmp_path)
    hunks = hunks_of(clone, change)
    assert [hunk.file for hunk in hunks] == ["number", "state"]
    assert clone.tree(with_hunks(clone, change, hunks)) == clone.tree(change)
