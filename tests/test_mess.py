"""Clones, disks and pipes as people really have them."""

import os
import subprocess

import pytest

from tests.helpers import COMMAND, cli, cli_json, commit, git


@pytest.mark.parametrize("kind", ["bare", "partial", "worktree"])
def test_any_kind_of_clone_will_do(project, tmp_path, kind):
    p = project()
    git(p.repo, "config", "uploadpack.allowFilter", "true")
    git(p.repo, "config", "uploadpack.allowAnySHA1InWant", "true")
    if kind == "worktree":
        git(p.repo, "worktree", "add", "-q", "--detach", tmp_path / kind)
    else:
        how = "--bare" if kind == "bare" else "--filter=blob:none"
        git(tmp_path, "clone", "-q", how, p.repo.as_uri(), kind)
    assert p.bisect(repo=str(tmp_path / kind), bad="HEAD").culprit == p.commits[5]


def test_another_language_and_a_message_that_is_not_utf8(project):
    p = project("ok ok")
    (p.repo / "state").write_text("bad\n")
    (p.root / "message").write_bytes("Größe ändern".encode("latin-1"))
    git(p.repo, "-c", "i18n.commitEncoding=latin1", "commit", "-qaF", p.root / "message")
    culprit = git(p.repo, "rev-parse", "HEAD")
    commit(p.repo, "Later", number="9")
    env = {**os.environ, "LANGUAGE": "de", "LC_ALL": "de_DE.UTF-8", "GIT_DIR": "/nowhere"}
    result = cli_json(*p.arguments(), env=env)[1]
    assert result["commits"][culprit]["subject"] == "Größe ändern"
    assert "the revert cures it" in cli("explain", *p.arguments(), env=env).stdout


@pytest.mark.slow
@pytest.mark.parametrize("name", ["journal.sqlite", "store/index.sqlite", "ending.json"])
@pytest.mark.parametrize("keep", [0, 50, 4096])
def test_a_torn_file_is_begun_again(project, name, keep):
    p = project("ok ok bad")
    p.bisect()
    content = (p.work / name).read_bytes()
    (p.work / name).write_bytes(content[:keep].ljust(len(content) - 9, b"\0"))
    assert p.bisect().culprit == p.commits[2]


def test_a_closed_pipe_says_so_and_loses_no_finding(project):
    p = project("ok")
    assert cli("hunt", *p.arguments()).returncode == 0
    culprit = commit(p.repo, "Break", state="bad\n")
    closed, pipe = os.pipe()
    os.close(closed)
    command = [*COMMAND, "hunt", *map(str, p.arguments())]
    run = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, "standard output was closed" in run.stderr) == (2, True)
    again = subprocess.run(command, stdout=subprocess.PIPE, stderr=pipe, text=True)
    os.close(pipe)
    assert (again.returncode, culprit in again.stdout) == (1, True)


def test_a_read_only_home_is_named_and_a_work_directory_gets_round_it(project, tmp_path):
    p = project()
    (home := tmp_path / "home").mkdir()
    command = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", home, home, "--setenv", "HOME", home]
    command += ["--unsetenv", "XDG_CACHE_HOME", *COMMAND, p.arguments()[0]]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, "Read-only file system; give another --work-dir" in run.stderr) == (
        2,
        True,
    )
    assert subprocess.run([*command, "--work-dir", p.work], capture_output=True).returncode == 0
