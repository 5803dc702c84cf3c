"""`check` judges a branch, and `test --patch` compares a suite in the same way."""

from xml.etree import ElementTree

import pytest

import bisector
from bisector.hunting.branch_check import check as check_branch
from bisector.workspace.options import Clock
from tests.helpers import cli, cli_json, commit, git, snapshot


def check(h, *more):
    return cli_json("check", *h.p.arguments("topic", "--base", "main", *more))


def blamed(records):
    return {(record["test"] or record["probe"], record["culprit"]) for record in records}


def names(records):
    return [record["test"] or record["probe"] for record in records]


def test_a_branch_that_fixes_one_test_and_breaks_another_gets_both_named(hunted, tmp_path):
    h = hunted(suite="a=fail b=ok old=fail")
    h.night()
    history = snapshot(h.p.work)[h.p.work / "hunt.sqlite"]
    h.branch("topic")
    fix = h.change(suite="a=ok b=ok old=fail")
    culprit = commit(h.p.repo, "`x` <img src=x> @all", suite="a=ok b=fail old=fail\n")
    status, found = check(h, "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "m.md")
    assert (status, found["worse"]) == (1, True)
    assert blamed(found["regressions"]) == {("piglit.api_.b", culprit)}
    assert blamed(found["fixes"]) == {("piglit.api_.a", fix)}
    assert names(found["known"]) == ["piglit.api_.old"]
    assert len(list(ElementTree.parse(tmp_path / "j.xml").iter("failure"))) == 1
    assert "`` `x` <img src=x> @all ``" in (tmp_path / "m.md").read_text()
    assert snapshot(h.p.work)[h.p.work / "hunt.sqlite"] == history


def test_a_harmless_branch_exits_0_whatever_main_has_done_since(hunted):
    h = hunted(b="old", d="wrong")
    h.branch("topic")
    h.change(d="ok")
    git(h.p.repo, "checkout", "-q", "main")
    h.change(b="ok")
    status, found = check(h)
    assert (status, found["regressions"], names(found["fixes"])) == (0, [], ["d"])
    assert (names(found["known"]), found["flaky"], found["number"]) == (["b"], [], None)


def test_a_slowdown_is_worse(hunted):
    h = hunted(speed="100")
    h.branch("topic")
    culprit = h.change(speed="70")
    status, found = check(h)
    assert (status, blamed(found["slower"])) == (1, {("speed", culprit)})
    run = cli("check", *h.p.arguments("topic", "--base", "main"))
    assert "compared speed: 0 changes" in run.stderr
    assert f"Slower: {culprit}" in run.stdout


def test_a_branch_that_does_not_build_is_worse(hunted):
    h = hunted(a="ok")
    h.branch("topic")
    culprit = h.change(state="broken")
    status, found = check(h)
    assert (status, found["broken"]["culprit"]) == (1, culprit)


def test_a_branch_is_not_compared_with_itself_in_silence(hunted):
    h = hunted(a="ok")
    h.branch("topic")
    h.change(a="wrong")
    run = cli("check", *h.p.arguments("topic"))
    assert (run.returncode, "--base" in run.stderr) == (2, True)


def test_a_damaged_history_is_named_by_its_own_path(hunted):
    h = hunted(a="ok")
    h.night()
    h.branch("topic")
    h.change()
    (h.p.work / "hunts/first.json").write_text('{"format": 1}')
    (h.p.work / "hunt.sqlite").write_text("This is no database.")
    run = cli("check", *h.p.arguments("topic", "--base", "main"))
    assert (run.returncode, f"{h.p.work}/hunt.sqlite is damaged" in run.stderr) == (2, True)


def test_a_patch_that_swaps_one_failure_for_another_is_seen_to(hunted, tmp_path):
    h = hunted(suite="a=fail b=ok")
    (h.p.repo / "suite").write_text("a=ok b=fail\n")
    (tmp_path / "swap.patch").write_text(git(h.p.repo, "diff") + "\n")
    status, found = cli_json("test", *h.p.arguments("main", "--patch", tmp_path / "swap.patch"))
    assert (status, names(found["fixes"])) == (1, ["piglit.api_.a"])
    assert names(found["regressions"]) == ["piglit.api_.b"]


def check_topic(h, progress=None, **options):
    options = bisector.Options(h.p.work, **options)
    return check_branch(h.p.load(), "topic", options, progress, base="main")


def test_a_branch_that_is_merged_or_unrelated_is_not_built(hunted, tmp_path):
    h = hunted(a="ok")
    git(h.p.repo, "branch", "topic", "main~")
    merged = check_topic(h)
    assert (merged.fails(), merged.builds, "merged already" in str(merged)) == (False, 0, True)
    git(h.p.repo, "checkout", "-q", "--orphan", "unrelated")
    git(h.p.repo, "branch", "-f", "topic", commit(h.p.repo, "Start again"))
    with pytest.raises(bisector.InputError, match=r"no merge base; .* with --base"):
        check_topic(h)


def test_a_shallow_clone_that_lacks_the_merge_base_is_named_as_the_cause(hunted, tmp_path):
    h = hunted(a="ok")
    git(h.p.repo, "branch", "topic", "main~2")
    git(
        tmp_path, "clone", "-q", "--bare", "--depth=1", "--no-single-branch", h.p.repo.as_uri(), "s"
    )
    h.p.recipe["source"]["repo"] = "s"
    with pytest.raises(bisector.InputError, match="git fetch --unshallow"):
        check_topic(h)


def test_a_failure_is_neither_new_nor_excused_if_the_base_does_not_build(hunted):
    h = hunted(a="ok")
    h.change(state="broken")
    h.branch("topic")
    h.change(state="ok", a="wrong")
    found = check_topic(h)
    assert (found.verdict, found.fails()) == ("not tested in full", True)
    assert found.problems == ["a fails, and the base gives no verdict on it"]
    assert "does not build" in found.notes[0]


def test_a_check_whose_probe_did_not_run_is_not_green(hunted):
    h = hunted(a="ok")
    h.branch("topic")
    h.change()
    assert "the budget ran out" in check_topic(h, budget=0).problems[0]
    h.p.recipe["probes"]["a"]["command"] = "no-such-command"
    assert "a could not run" in check_topic(h).problems[0]


@pytest.mark.parametrize(
    ("probe", "before", "after"), [("a", "ok", "wrong"), ("speed", "99", "50")]
)
def test_a_branch_is_worse_even_if_the_budget_runs_out_before_its_commit_is_found(
    hunted, monkeypatch, probe, before, after
):
    def spend_the_budget(event):
        if event.text.startswith("compared"):
            monkeypatch.setattr(Clock, "out_of_time", True)

    h = hunted(**{probe: before})
    h.branch("topic")
    h.change(**{probe: after})
    found = check_topic(h, spend_the_budget)
    assert (found.worse, blamed(found.to_json()["regressions"])) == (True, {(probe, None)})
    assert "the budget ran out" in str(found)
    assert "the budget ran out" in found.markdown()
