import pytest

import bisector
from bisector.workspace.options import Clock
from tests.helpers import CHECK, cli, cli_json, commit, git, new_repo


def reproduce(p, claimed=None, report=None, **overrides):
    options = bisector.Options(p.work)
    return bisector.reproduce(p.load(**overrides), claimed, options, report=report)


@pytest.mark.parametrize(("tip", "fails"), [("bad", True), ("ok", False), ("broken", None)])
def test_a_true_claim_takes_two_builds_and_one_for_the_tip(project, tip, fails):
    p = project(f"ok ok ok bad bad {tip}")
    code, result = cli_json("reproduce", *p.arguments("--commit", p.commits[3]))
    assert (code, result["status"], result["builds"]) == (0, "confirmed", 3)
    assert (result["claimed"], result["tip_fails"]) == (p.commits[3], fails)
    assert all(step["clean"] for step in result["steps"])


@pytest.mark.parametrize("claimed", [4, 6])
def test_a_claim_that_is_one_off_is_refuted_with_the_true_culprit(project, claimed):
    p = project()
    ending = reproduce(p, p.commits[claimed])
    assert (ending.status, ending.culprit) == ("refuted", p.commits[5])
    assert p.commits[5] in cli("report", *p.arguments()).stdout


@pytest.mark.parametrize(
    ("states", "status"),
    [
        ("ok ok ok ok", "not-reproduced"),
        ("ok ok broken bad", "inconclusive"),
        ("ok broken bad bad", "inconclusive"),
        ("bad bad bad bad", "refuted"),
    ],
)
def test_the_other_endings_name_nobody(project, states, status):
    p = project(states)
    ending = reproduce(p, p.commits[2])
    assert (ending.status, ending.culprit) == (status, None)
    assert ending.to_json()["candidates"] == []


@pytest.mark.slow
def test_a_flaky_parent_gets_enough_runs(project):
    p = project("ok ok bad bad bad")
    p.probe["command"] = (
        'echo >> runs; ! grep -q bad "$PREFIX/state" || [ $(($(wc -l < runs) % 5)) != 0 ]'
    )
    ending = reproduce(p, p.commits[3])
    assert (ending.status, ending.culprit, ending.tip_fails) == ("refuted", p.commits[2], True)


def test_a_merge_is_refuted_by_its_second_parent(project):
    p = project("ok ok")
    git(p.repo, "checkout", "-qb", "side", p.commits[0])
    culprit = commit(p.repo, "Break", state="bad\n")
    git(p.repo, "checkout", "-q", "main")
    git(p.repo, "merge", "-q", "--no-edit", "side")
    ending = reproduce(p, "main")
    assert (ending.status, ending.culprit) == ("refuted", culprit)


def test_a_pasted_log_is_audited(project):
    p = project()
    steps = [("bad", 7), ("good", 0), ("bad", 3), ("good", 1), ("good", 2)]
    log = "".join(f"git bisect {word} {p.commits[n]}\n" for word, n in steps)
    for ending in ("", f"# first bad commit: [{p.commits[3]}] Change 3"):
        result = cli_json("reproduce", *p.arguments("--report", "-"), input=log + ending)[1]
        assert result["culprit"] == p.commits[5]
        assert result["wrong_steps"] == [{"commit": p.commits[3], "said": "bad"}]


def test_a_dry_run_builds_nothing_and_marks_guesses(project):
    p = project()
    flags = p.arguments("--report", "-")
    code, result = cli_json("reproduce", *flags, "--dry-run", input=f"Fixes: {p.commits[5]}")
    assert (code, result["claimed"], result["good"], result["builds"]) == (0, p.commits[5], None, 0)
    run = cli("reproduce", *flags, "--dry-run", input=f"{p.commits[1]} works")
    assert f"good    {p.commits[1]} (a guess)" in run.stdout


def test_a_report_whose_good_commit_fails_too_falls_back_on_the_recipes(project):
    p = project()
    ending = reproduce(p, report=f"Good: {p.commits[5]}\n{p.commits[6]} is the first bad commit")
    assert (ending.status, ending.culprit) == ("refuted", p.commits[5])


def test_with_one_test_of_a_suite_the_others_do_not_count(project):
    """The test `old` breaks at commit 1, and `new` at commit 2."""
    p = project("none old old,new")
    (p.root / "suite").write_text(
        "for name in old new; do\n"
        '  grep -q $name "$PREFIX/state" && failure="<failure/>" || failure=\n'
        """  echo "<testcase name='$name'>$failure</testcase>"\n"""
        "done | sed '1i<testsuite>\n$a</testsuite>' > \"$OUTPUT_DIR/results.xml\"\n"
    )
    p.probe.update(command="sh suite", junit="results.xml")
    for flags in (["--commit", p.commits[2]], ["--report", "-"]):
        arguments = p.arguments("--test", "new", *flags)
        result = cli_json("reproduce", *arguments, input=" / ".join(p.commits[1:]))[1]
        assert result["culprit"] == p.commits[2]
        assert "--test new" in result["repeat_command"]


NOISE = "$(head -c9 /dev/urandom | md5sum | tr 0-9 g-p)"


@pytest.mark.parametrize(
    ("message", "tip_fails"), [(NOISE, True), ('$(cat "$PREFIX/state")', None)]
)
def test_another_message_at_the_tip_is_the_fault_only_if_messages_vary(project, message, tip_fails):
    p = project("ok bad different")
    p.probe["command"] = f'grep -q ok "$PREFIX/state" || {{ echo "error: {message}"; exit 1; }}'
    ending = reproduce(p, p.commits[1])
    assert (ending.status, ending.tip_fails) == ("confirmed", tip_fails)


@pytest.mark.parametrize(("tip", "tip_fails"), [(51, True), (99, False)])
def test_the_tip_has_a_slowdown_if_it_is_at_the_culprits_level(project, tip, tip_fails):
    p = project(f"100 50 {tip}")
    p.probe["command"] = 'echo speed $(cat "$PREFIX/state")'
    p.probe["metric"] = {"pattern": r"speed (\d+)", "better": "higher"}
    ending = reproduce(p, p.commits[1])
    assert (ending.status, ending.tip_fails) == ("confirmed", tip_fails)


def test_a_claim_that_cannot_be_checked_at_all_is_an_error(project):
    p = project("ok bad")
    with pytest.raises(bisector.InputError, match="--commit REV or --report FILE"):
        reproduce(p)
    with pytest.raises(bisector.InputError, match="has no parent here"):
        reproduce(p, p.commits[0])
    p.probe["command"] = "no-such-command"
    with pytest.raises(bisector.SetupError, match="is found and can run"):
        reproduce(p, p.commits[1])


def test_a_dry_run_says_why_no_commit_is_claimed(project):
    p = project("ok bad")
    git(p.repo, "tag", "v1.4")

    def read(report):
        options = bisector.Options(p.work)
        return str(bisector.reproduce(p.load(), None, options, report=report, dry_run=True))

    assert "blames no single commit" in read(f"Caused by {p.commits[0]} or {p.commits[1]}")
    text = read("photomill 1.4 crashes")
    assert "names no revision of this history" in text
    assert "1.4, since it stands beside photomill\n      in: photomill 1.4 crashes" in text


@pytest.mark.parametrize(
    ("states", "status"), [("ok broken broken", "confirmed"), ("ok broken", "inconclusive")]
)
def test_a_broken_build_is_the_claimed_fault_only_if_a_later_bad_end_has_it(
    project, states, status
):
    p = project(states)
    assert reproduce(p, p.commits[1]).status == status


def test_a_refuted_claim_with_no_good_commit_asks_for_one(project):
    p = project("ok bad bad")
    del p.recipe["source"]["good"]
    ending = reproduce(p, p.commits[2])
    assert (ending.status, ending.culprit) == ("refuted", None)
    assert "With --good, the true culprit would be searched for." in str(ending)


def test_a_bad_end_that_lacks_the_confirmed_commit_is_noted(project):
    p = project("ok ok bad")
    ending = reproduce(p, p.commits[2], bad=p.commits[1])
    assert ending.status == "confirmed"
    assert f"{p.commits[1][:12]} is called bad, but lacks it." in ending.notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("states", "bad", "status"),
    [
        ("ok ok ok", "main", "not-reproduced"),
        ("ok ok ok broken", None, "inconclusive"),
        ("bad ok ok", "main~2", "refuted"),
    ],
)
def test_a_claimed_commit_that_passes_is_judged_by_the_bad_end(project, states, bad, status):
    p = project(states)
    ending = reproduce(p, p.commits[2], bad=bad)
    assert (ending.status, ending.culprit) == (status, None)


@pytest.mark.slow
def test_a_claim_is_not_called_unreproduced_if_the_budget_left_the_bad_end_untested(
    project, monkeypatch
):
    p = project("ok ok bad")
    runs = p.root / "runs"
    p.probe["command"] = f'echo >> "$RECIPE_DIR/runs"; {CHECK}'
    reproduce(p, p.commits[1], bad=p.commits[1])
    runs_of_the_claim = runs.read_text()
    runs.write_text("")
    p.work = p.root / "again"
    is_spent = property(lambda clock: len(runs.read_text()) >= len(runs_of_the_claim))
    monkeypatch.setattr(Clock, "out_of_time", is_spent)
    ending = reproduce(p, p.commits[1])
    assert (ending.status, ending.check.status) == ("inconclusive", "not-reproduced")
    assert "the budget ran out" in ending.reason


@pytest.mark.slow
def test_outputs_are_compared_with_the_recipes_good_end_if_the_reports_does_not_build(project):
    p = project("1 broken 2 2")
    p.probe.update(command='cp "$PREFIX/state" "$OUTPUT_DIR/out"', output={"file": "out"})
    report = f"{p.commits[1]} works.\n{p.commits[3]} is the first bad commit"
    ending = reproduce(p, report=report)
    assert ending.status == "refuted"
    assert f"its parent {p.commits[2][:12]} fails" in ending.reason


def test_revisions_that_the_recipe_refuses_do_not_keep_a_claim_from_being_confirmed(project):
    p = project("ancient ok bad ancient")
    p.recipe["build"]["eras"] = [{"when": {"contains": {"state": "ancient"}}, "refuse": "too old"}]
    report = f"{p.commits[0]} fails.\n{p.commits[2]} is the first bad commit"
    ending = reproduce(p, report=report)
    assert (ending.status, ending.wrong_steps, ending.tip_fails) == ("confirmed", (), None)


def test_a_claim_is_refuted_if_a_project_that_moved_with_it_has_the_fault(project, monkeypatch):
    p = project("ok")
    lib = new_repo(p.root / "lib")
    for day, word in enumerate(["ok", "bad"], 1):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-01-0{day} 10:00 +0000")
        culprit = commit(lib, f"Lib {day}", word=word)
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-01-0{day} 12:00 +0000")
        claimed = commit(p.repo, f"Own {day}", number=f"day {day}")
    build = {"steps": ['cp word "$PREFIX"']}
    p.recipe["stack"] = {"lib": {"repo": "lib", "build": build, "follow": "main"}}
    p.recipe["source"]["good"] = "main~"
    p.probe["command"] = '! grep bad "$PREFIX/word"'
    ending = reproduce(p, claimed)
    assert (ending.status, ending.search.project, ending.culprit) == ("refuted", "lib", culprit)
