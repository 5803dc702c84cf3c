"""Each check of the gate on real builds. The simulation crosses them with all else."""

import os
import shutil

import pytest

import bisector
from bisector import Status
from tests.helpers import cli, commit, fake_tool, git, new_repo


def test_the_commit_that_mends_a_driver_which_did_nothing_is_not_blamed(project):
    p = project("ok")
    commits = [commit(p.repo, "Start", works="no\n")]
    for n in range(1, 10):
        files = {3: {"state": "bad\n"}, 7: {"works": "yes\n"}}.get(n, {})
        commits.append(commit(p.repo, f"Change {n}", number=f"{n}\n", **files))
    p.recipe["source"]["good"] = commits[0]
    p.recipe["build"]["steps"] = ['cp state works number "$PREFIX"']
    p.probe["command"] = 'grep -q no "$PREFIX/works" || ! grep -q bad "$PREFIX/state"'
    assert p.bisect().culprit == commits[7]
    p.recipe["probes"]["works"] = {"command": 'grep -q yes "$PREFIX/works"'}
    p.recipe["sanity"] = "works"
    result = p.bisect()
    assert result.culprit == commits[3]
    assert f"{commits[7][:12]} only uncovered the fault" in result.notes[0]


def test_a_repair_that_switches_the_fault_on_is_a_suspect(project):
    p = project("ok")
    main = "int on = {on}, x = {x};\nint path(void);\nint main() {{ return on && path(); }}\n"
    changes = {
        0: {"main.c": main.format(on=0, x=0), "path.c": "int path(void) { return 0; }"},
        2: {"main.c": main.format(on=0, x="gone")},
        4: {"path.c": "int path(void) { return 1; }"},
        6: {"main.c": main.format(on=1, x=0)},
    }
    commits = [commit(p.repo, "Change", number=str(n), **changes.get(n, {})) for n in range(8)]
    p.recipe["source"]["good"] = commits[0]
    p.recipe["build"]["steps"] = ['cc main.c path.c -o "$PREFIX/app"', 'cp number "$PREFIX"']
    p.probe["command"] = '"$PREFIX/app"'
    result = p.bisect()
    assert result.status is Status.RANGE
    assert commits[6] in [candidate.hash for candidate in result.candidates]


def test_a_build_that_an_outage_broke_blames_nobody_and_is_forgotten(project):
    p = project()
    p.recipe["build"]["steps"].insert(0, "test ! -e $OUTAGE")
    p.recipe["vars"] = {"OUTAGE": str(p.work / "cache/outage")}
    assert p.test(p.commits[0]).symptom.passed
    (p.work / "cache/outage").touch()
    result = p.bisect()
    assert (result.culprit, "the machine or the network" in result.reason) == (None, True)
    (p.work / "cache/outage").unlink()
    assert p.bisect().culprit == p.commits[5]


def test_a_hint_that_leads_to_a_mended_fault_does_not_end_the_search(project):
    p = project("ok ok ok")
    guilty_once = commit(p.repo, "Add the loop unroller", state="bad\n")
    later = [
        commit(p.repo, "Change", number=str(n), state="ok\n" if 1 < n < 26 else "bad\n")
        for n in range(28)
    ]
    result = p.bisect({"hint": ["unroller"]})
    assert result.culprit == later[26]
    assert f"{guilty_once[:12]} made the same change earlier" in " ".join(result.notes)


def test_a_mark_for_a_script_that_was_rewritten_only_steers(project):
    p = project("ok ok a a a a,b a,b")
    p.probe["command"] = "sh check"
    (p.root / "check").write_text('! grep -q a "$PREFIX/state"')
    cli("mark", p.arguments()[0], p.commits[3], "bad", "--work-dir", p.work)
    assert p.bisect().culprit == p.commits[2]
    (p.root / "check").write_text('! grep -q b "$PREFIX/state"')
    result = p.bisect()
    assert (result.culprit, "were made for another probe" in result.notes[0]) == (
        p.commits[5],
        True,
    )


def test_a_difference_of_flags_that_is_not_the_cause_is_ruled_out(project):
    p = project()
    p.recipe["build"]["eras"] = [{"when": {"before": p.commits[5]}, "env": {"LEVEL": "2"}}]
    result = bisector.bisect(p.load(), bisector.Options(p.work))
    assert result.culprit == p.commits[5]
    assert any("It is not the cause" in check for check in result.checks)


def test_a_commit_whose_submodule_cannot_be_fetched_is_not_blamed(project):
    p = project("ok")
    commit(inner := new_repo(p.root / "inner"), "Inner", state="ok\n")
    git(p.repo, "submodule", "add", "-q", inner)
    git(p.repo, "rm", "-q", "state")
    commit(p.repo, "Take the state from a submodule")
    shutil.rmtree(p.repo / ".git/modules")
    inner.rename(p.root / "down")
    p.recipe["build"]["steps"] = ['{ cat state || cat inner/state || echo bad; } > "$PREFIX/state"']
    result = p.bisect()
    assert (result.status, result.culprit) == (Status.INCONCLUSIVE, None)
    assert "inner could be fetched for only one" in result.reason
    (p.root / "down").rename(inner)
    assert p.bisect().status is Status.NOT_REPRODUCED


@pytest.mark.parametrize(("states", "when"), [("bad bad", "before"), ("ok ok", "after")])
def test_a_patch_of_the_recipe_that_makes_the_difference_is_named(project, states, when):
    p = project(states)
    (p.repo / "state").write_text("ok\n" if when == "before" else "bad\n")
    (p.root / "mine.patch").write_text(git(p.repo, "diff") + "\n")
    p.recipe["build"]["eras"] = [{"when": {when: p.commits[1]}, "patches": ["mine.patch"]}]
    result = p.bisect()
    assert (result.status, result.candidates) == (Status.INCONCLUSIVE, ())
    assert "follows the recipe's era" in result.reason
    assert "the patches (mine.patch)" in result.reason


def test_a_commit_that_needs_its_own_steps_is_named_with_a_warning(project):
    p = project("ok bad")
    steps = ["grep -q ok state", 'cp state "$PREFIX"']
    p.recipe["build"]["steps"].append("grep -q bad state")
    p.recipe["build"]["eras"] = [{"when": {"before": p.commits[1]}, "steps": steps}]
    result = p.bisect()
    assert result.culprit == p.commits[1]
    assert "Neither side can be tested with the other's" in result.notes[0]


def test_a_commit_that_shares_no_toolchain_with_its_parent_is_not_blamed(project, monkeypatch):
    p = project("ok bad")
    for version in "01":
        fake_tool(p.root / "bin", f"acme-cc-1{version}", f"echo 1{version}.0")
    monkeypatch.setenv("PATH", f"{p.root / 'bin'}:{os.environ['PATH']}")
    p.recipe["build"]["steps"].append('test "$($ACME)" = "1$(cat number).0"')
    p.recipe["build"]["tools"] = {"ACME": "acme-cc>=11"}
    era = {"when": {"before": p.commits[1]}, "tools": {"ACME": "acme-cc<=10"}}
    p.recipe["build"]["eras"] = [era]
    result = p.bisect()
    assert (result.status, result.culprit) == (Status.INCONCLUSIVE, None)
    assert "the commit and the toolchain cannot be told apart" in result.reason
