"""A culprit that moves a revision in a manifest is followed into that project."""

import pytest

from bisector.session.pins import relative_to_its_project
from tests.helpers import cli_json, commit, git, new_repo


@pytest.fixture
def pinning(project, tmp_path):
    """The driver's second commit moves its compiler on by four commits. The third is bad."""
    p, inner = project("ok"), new_repo(tmp_path / "compiler")
    states = ["ok", "ok", "ok", "bad", "bad"]
    inside = [commit(inner, f"Inner {n}", state=state, n=str(n)) for n, state in enumerate(states)]
    start = commit(p.repo, "Pin the compiler", manifest=f"revision: {inside[0]}\n")
    pin = {"file": "manifest", "pattern": r"revision: (\S+)", "repo": "compiler"}
    p.recipe["source"] |= {"good": start, "pins": {"compiler": pin}}
    show = 'git -C "$RECIPE_DIR/compiler" show "$(cut -d" " -f2 manifest):state"'
    p.recipe["build"]["steps"] = [f'{{ {show}; cat state; }} > "$PREFIX/state"']
    return p, inside


def test_the_inner_commit_is_named_and_can_be_explained(pinning):
    p, inside = pinning
    moved = commit(p.repo, "Move the compiler", manifest=f"revision: {inside[4]}\n", number="9")
    result = p.bisect()
    assert (result.project, result.culprit, result.outer.hash) == ("compiler", inside[3], moved)
    assert result.candidates[0].subject == "Inner 3"
    assert cli_json("report", "--work-dir", p.work)[1]["culprit"] == inside[3]


def test_where_another_part_of_the_commit_is_guilty_the_outer_commit_stands(pinning):
    p, inside = pinning
    moved = commit(p.repo, "Move and break", manifest=f"revision: {inside[2]}\n", state="bad")
    result = p.bisect()
    assert (result.project, result.culprit) == (None, moved)
    assert "which brings in 2 commits" in result.notes[0]


def test_where_the_project_cannot_be_fetched_the_outer_commit_stands(pinning):
    p, inside = pinning
    moved = commit(p.repo, "Move the compiler", manifest=f"revision: {inside[4]}\n")
    p.recipe["source"]["pins"]["compiler"]["repo"] = "/no/such/folder"
    result = p.bisect()
    assert (result.culprit, "which cannot be fetched" in result.notes[0]) == (moved, True)


def test_a_pin_that_is_moved_back_leaves_the_outer_commit(pinning):
    p, inside = pinning
    cured = commit(p.root / "compiler", "Inner 5", state="ok")
    p.recipe["source"]["good"] = commit(p.repo, "Move on", manifest=f"revision: {cured}\n")
    moved = commit(p.repo, "Move back", manifest=f"revision: {inside[4]}\n")
    result = p.bisect()
    assert (result.culprit, "which is a step back" in result.notes[0]) == (moved, True)


@pytest.mark.slow
def test_inner_commits_that_cannot_be_told_apart_are_given_as_a_range(pinning):
    p, inside = pinning
    git(p.root / "compiler", "reset", "-q", "--hard", inside[0])
    hidden, last = (commit(p.root / "compiler", "Inner", state=s) for s in ("broken", "bad"))
    moved = commit(p.repo, "Move the compiler", manifest=f"revision: {last}\n")
    p.recipe["build"]["steps"].append('! grep broken "$PREFIX/state"')
    result = p.bisect()
    assert (result.project, result.culprit) == (None, moved)
    assert f"one of those from {hidden[:12]} to {last[:12]}" in result.notes[0]


@pytest.mark.parametrize(
    ("project_url", "url"),
    [
        ("https://example.org/group/driver.git/", "../../other/inner.git"),
        ("ssh://git@example.org/group/driver.git", "../inner.git"),
        ("git://example.org/group/driver", "./inner"),
        ("git@example.org:driver.git", "../inner.git"),
        ("/srv/git/driver", "../inner"),
    ],
)
def test_a_relative_address_of_a_submodule_means_what_it_means_to_git(tmp_path, project_url, url):
    """`git submodule init` only writes the address into the settings, and fetches nothing."""
    repo = new_repo(tmp_path / "repo")
    (repo / ".gitmodules").write_text(f'[submodule "inner"]\npath = inner\nurl = {url}\n')
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},inner")
    git(repo, "config", "remote.origin.url", project_url)
    git(repo, "submodule", "init")
    assert relative_to_its_project(url, project_url) == git(repo, "config", "submodule.inner.url")
