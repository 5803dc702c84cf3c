"""Reports that blame no commit. The probe says which of their revisions are good and bad."""

import pytest

import bisector
from tests.helpers import cli_json, commit, git


def tagged(project, states, **tags):
    """A project whose recipe has no ends, with tags such as `v1_3=2` for v1.3 at commit 2."""
    p = project(states)
    p.recipe["source"] = {"repo": "repo"}
    for tag, number in tags.items():
        git(p.repo, "tag", tag.replace("_", "."), p.commits[number])
    return p


def reproduce(p, report, **overrides):
    text = report.format(c=p.commits)
    return bisector.reproduce(p.load(**overrides), None, bisector.Options(p.work), report=text)


def test_two_versions_end_as_a_bisection_does(project):
    p = tagged(project, "ok ok bad bad ok", v1_3=0, v1_4=3, v4_0=4)
    report = "* v1.3 good\n* 1:1.4-1+deb12u1 bad\n* v4.0 good\n"
    code, result = cli_json("reproduce", *p.arguments("--report", "-"), input=report)
    assert (code, result["status"], result["culprit"]) == (0, "found", p.commits[2])
    assert (result["claimed"], result["wrong_steps"], result["tip_fails"]) == (None, [], False)
    assert [hint["guess"] for hint in result["mentioned"]] == ["good", "bad", "good"]


def test_ends_the_wrong_way_round_are_put_right_and_named(project):
    p = tagged(project, "ok bad bad", v1_3=0, v1_4=2)
    ending = reproduce(p, "1.3 fails, 1.4 works")
    assert ending.culprit == p.commits[1]
    assert ending.wrong_steps == ((p.commits[0], "bad"), (p.commits[2], "good"))
    assert "seems to call 1.4 good, which is wrong" in str(ending)


@pytest.mark.parametrize("report", ["Mit 1.4 stürzt es ab.", "On {c[3]:.9} my test now aborts."])
def test_one_revision_is_enough(project, report):
    p = tagged(project, "ok bad bad bad", v1_4=3)
    ending = reproduce(p, report)
    assert (ending.status, ending.claimed, ending.culprit) == ("found", None, p.commits[1])


def test_a_lone_hash_is_first_compared_with_its_parent(project):
    p = tagged(project, "ok ok ok ok bad")
    ending = reproduce(p, "https://example.org/commit/{c[4]}")
    assert (ending.culprit, ending.search.good) == (p.commits[4], p.commits[3])


def test_a_release_on_a_branch_with_the_fix_is_not_the_good_end(project):
    p = tagged(project, "ok bad bad bad", v1_4=3)
    git(p.repo, "checkout", "-qb", "stable", p.commits[2])
    git(p.repo, "tag", "v1.3.1", commit(p.repo, "Mend", state="ok\n"))
    git(p.repo, "checkout", "-q", "main")
    ending = reproduce(p, "1.3.1 works, 1.4 fails")
    assert (ending.culprit, ending.wrong_steps) == (p.commits[1], ())


def test_a_version_that_does_not_build_is_not_taken_for_the_fault(project):
    p = tagged(project, "ok broken ok", v1_3=0, v1_4=1)
    ending = reproduce(p, "1.3 works, 1.4 gives wrong sums")
    assert (ending.status, ending.culprit) == ("inconclusive", None)


def test_a_report_in_which_nothing_fails_is_not_reproduced(project):
    p = tagged(project, "ok ok", v1_3=0, v1_4=1)
    ending = reproduce(p, "1.3 works, 1.4 fails")
    assert (ending.status, ending.wrong_steps) == ("not-reproduced", ((p.commits[1], "bad"),))


def test_a_slowdown_is_found_though_every_version_passes(project):
    p = tagged(project, "100 50 50", v1_3=0, v1_4=2)
    p.probe["command"] = 'echo speed $(cat "$PREFIX/state")'
    p.probe["metric"] = {"pattern": r"speed (\d+)", "better": "higher"}
    assert reproduce(p, "1.4 es más lento que 1.3").culprit == p.commits[1]


@pytest.mark.parametrize(
    ("report", "find"), [("1.3 oder 1.4?", "regression"), ("1.3 is wrong, 1.4 is fine", "fix")]
)
def test_outputs_that_differ_are_bisected_from_the_side_that_is_called_right(project, report, find):
    p = tagged(project, "1 2 2", v1_3=0, v1_4=2)
    p.probe.update(command='cp "$PREFIX/state" "$OUTPUT_DIR/out"', output={"file": "out"})
    ending = reproduce(p, report)
    assert (ending.culprit, ending.search.find, ending.wrong_steps) == (p.commits[1], find, ())


def test_on_releases_a_fault_that_the_oldest_has_leads_to_its_fix(project):
    p = project("ok")
    p.recipe["source"] = {"releases": ["1.0-1", "1.1-1", "2.0-1"]}
    p.recipe["build"]["steps"] = ['echo $VERSION | sed s/1.0-1/bad/ > "$PREFIX/state"']
    p.recipe["name"] = "acme"
    ending = reproduce(p, "acme 1.0-1 / acme 2.0-1")
    assert (ending.status, ending.culprit, ending.search.find) == ("found", "1.1-1", "fix")
    assert "1.1-1 is the first fixed release" in str(ending)


def test_two_versions_with_different_culprits_are_not_chosen_between(project):
    p = project("ok bad bad ok ok bad bad")
    for tag, n in {"acme-1.0": 2, "acme-2.0": 4, "acme-3.0": 6}.items():
        git(p.repo, "tag", tag, p.commits[n])
    report = "Seen: acme 1.0, acme 2.0 and acme 3.0."
    ending = bisector.reproduce(p.load(), None, bisector.Options(p.work), report=report)
    assert (ending.status, ending.culprit) == ("inconclusive", None)
    assert "they have different culprits" in ending.reason


@pytest.mark.parametrize(
    ("state", "report", "status"),
    [("bad", "1.3 fails", "no-good"), ("ok", "1.3 works", "not-reproduced")],
)
def test_a_history_with_one_outcome_gives_no_ends(project, state, report, status):
    p = tagged(project, state, v1_3=0)
    ending = reproduce(p, report)
    assert (ending.status, ending.culprit) == (status, None)


def test_a_spent_budget_is_no_verdict_on_a_report(project):
    p = tagged(project, "ok bad", v1_3=0, v1_4=1)
    options = bisector.Options(p.work, budget=0)
    ending = bisector.reproduce(p.load(), None, options, report="1.3 works, 1.4 fails")
    assert (ending.status, ending.builds) == ("inconclusive", 0)
    assert "the budget ran out" in ending.reason


def test_the_flags_outweigh_the_report(project):
    p = tagged(project, "ok bad ok bad", v1_3=0, v1_4=1)
    ending = reproduce(p, "1.3 works, 1.4 fails", good=p.commits[2], bad=p.commits[3])
    assert (ending.status, ending.culprit) == ("found", p.commits[3])


def test_revisions_that_cannot_be_tested_or_are_not_there_are_passed_over(project):
    p = tagged(project, "1 ancient 1 2", v1_2=0, v1_3=1, v1_4=3)
    p.recipe["source"]["good"] = "no-such-tag"
    p.recipe["build"]["eras"] = [{"when": {"contains": {"state": "ancient"}}, "refuse": "too old"}]
    p.probe.update(command='cp "$PREFIX/state" "$OUTPUT_DIR/out"', output={"file": "out"})
    ending = reproduce(p, "1.2 works, 1.3 works, 1.4 fails")
    assert (ending.culprit, ending.search.good) == (p.commits[3], p.commits[0])
    assert ending.wrong_steps == ()


def test_a_bad_end_with_nothing_before_it_is_still_tested(project):
    p = tagged(project, "bad", v1_3=0)
    assert reproduce(p, "It crashes.", bad="v1.3").status == "no-good"
