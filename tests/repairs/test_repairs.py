"""Commits that do not build are repaired with the history's own fixes."""

import json
import shutil

import pytest
import yaml

import bisector
from bisector import Kind, Status
from bisector.building.repairs import RepairBook
from tests.helpers import cli, commit, git

GAP = "\n" * 8
MAIN = "int a(void) {{ return {a}; }}" + GAP + "int b(void) {{ return {b}; }}" + GAP
MAIN += (
    "int c(void) {{ return {c}; }}\nint v(void);\nint main() {{ return a() + b() + c() + v(); }}\n"
)


def history(project, count, **changes):
    """Each keyword is a value in the source, with the commits at which it changes."""
    p = project("ok")
    values = dict.fromkeys("abcv", "0")
    p.commits = []
    for n in range(count):
        values |= {name: steps[n] for name, steps in changes.items() if n in steps}
        files = {"main.c": MAIN.format(**values), "v.c": f"int v(void) {{ return {values['v']}; }}"}
        p.commits.append(commit(p.repo, "Change", number=str(n), **files))
    p.recipe["source"]["good"] = p.commits[0]
    p.recipe["build"]["steps"] = ['cc main.c v.c -o "$PREFIX/app"', 'cp number "$PREFIX"']
    p.probe["command"] = '"$PREFIX/app"'
    return p


@pytest.mark.slow
def test_a_culprit_in_a_long_broken_stretch_is_found_and_the_repair_is_named(project):
    p = history(project, 60, a={5: "gone", 55: "0 * 1"}, v={23: "1"})
    result = p.bisect()
    assert (result.culprit, result.builds <= 18) == (p.commits[23], True)
    (repair,) = result.repairs
    assert (repair.source, "gone" in repair.error) == (p.commits[55], True)
    assert f"# {p.commits[23]} was built with" in (p.work / "bisect.log").read_text()
    assert p.bisect().builds == 0
    assert f"part of {p.commits[55][:12]}" in cli("report", *p.arguments()).stdout

    p.recipe["build"]["eras"] = [yaml.safe_load(repair.era)]
    options = bisector.Options(p.work, repair=False)
    assert bisector.test(p.load(), p.commits[30], options).example.symptom.kind is Kind.FAILED


def test_without_repair_the_stretch_is_the_answer(project):
    p = history(project, 7, a={2: "gone", 5: "0"}, v={3: "1"})
    assert p.bisect({"repair": False}).status is Status.RANGE
    assert p.bisect().culprit == p.commits[3]


def test_a_good_end_with_two_errors_gets_fixes_from_another_branch(project):
    p = history(project, 5, a={0: "gone"}, b={0: "lost"}, v={3: "1"})
    git(p.repo, "checkout", "-qb", "stable")
    commit(p.repo, "Mend one", **{"main.c": MAIN.format(a=0, b="lost", c=0)})
    commit(p.repo, "Mend the other", **{"main.c": MAIN.format(a=0, b=0, c=0)})
    result = p.bisect()
    assert (result.culprit, len(result.repairs)) == (p.commits[3], 2)


def test_only_the_hunk_that_is_needed_is_taken(project):
    p = history(project, 8, a={2: "gone", 5: "0 * 1"}, c={5: "1"})
    assert p.bisect().culprit == p.commits[5]


def test_a_fix_that_is_the_culprit_puts_the_blame_on_no_other(project):
    p = history(project, 8, a={2: "gone", 5: "1"})
    result = p.bisect()
    assert result.status is Status.RANGE
    assert [each.hash for each in result.candidates] == p.commits[2:6]


def test_the_commit_that_broke_the_build_is_reverted_if_no_fix_applies(project):
    p = history(project, 8, a={2: "gone", 6: "0 * 1"}, v={4: "1"})
    git(p.repo, "reset", "-q", "--hard", p.commits[5])
    git(p.repo, "rm", "-q", "main.c")
    commit(p.repo, "Rewrite", number="last", **{"new.c": "int v(void); int main() { return v(); }"})
    p.recipe["build"]["steps"][0] = 'cc *.c -o "$PREFIX/app"'
    result = p.bisect()
    assert (result.culprit, result.repairs[0].reverts) == (p.commits[4], True)


def test_a_bad_end_whose_only_fault_is_its_build_still_finds_who_broke_that(project):
    p = history(project, 6, a={2: "gone", 5: "0"})
    result = p.bisect(bad=p.commits[4])
    assert (result.culprit, result.symptom.kind) == (p.commits[2], Kind.BUILD_FAILED)


@pytest.mark.parametrize("flags", [[], ["--no-repair"]])
def test_test_repairs_and_says_so(project, flags):
    p = history(project, 3, a={1: "gone", 2: "0"})
    outcome = json.loads(cli("test", *p.arguments(p.commits[1], "--json", *flags)).stdout)
    assert outcome["symptom"]["kind"] == ("build-failed" if flags else "pass")
    assert bool(outcome["notes"]) != bool(flags)


def test_reproduce_repairs_and_a_hunt_does_not(project):
    p = history(project, 6, a={1: "gone", 5: "0"}, v={3: "1"})
    options = bisector.Options(p.work)
    assert bisector.reproduce(p.load(), p.commits[3], options).status == "confirmed"
    git(p.repo, "branch", "broken", p.commits[3])
    p.recipe["source"] = {"repo": "repo", "branch": "broken"}
    assert "gone" in cli("hunt", *p.arguments()).stdout


def test_an_end_that_cannot_be_repaired_is_described(project):
    p = project("ok ok ok bad")
    era = {"when": {"before": p.commits[1]}, "steps": ["echo 'error: old'; false"]}
    p.recipe["build"]["eras"] = [era]
    result = p.bisect()
    (note,) = [note for note in result.notes if note.startswith("The good end")]
    assert result.culprit == p.commits[3]
    assert "error: old" in note and "this machine's own tools, and no repair was found" in note
    assert any(note.endswith(f"that builds is {commit[:12]}.") for commit in p.commits[1:3])


def test_a_fix_is_remembered_for_other_work_directories(project, monkeypatch):
    p = history(project, 6, a={0: "gone", 5: "0 * 1"}, v={3: "1"})
    assert p.bisect().culprit == p.commits[3]
    monkeypatch.setattr("bisector.repairs.candidates.later_fixes", lambda *_: iter(()))
    p.work = p.root / "another"
    assert [repair.source for repair in p.bisect().repairs] == [p.commits[5]]


def test_the_same_error_in_another_file_is_progress(project):
    p = project("ok")
    broken = {"a.c": "size a;", "b.c": "size b;"}
    p.recipe["source"]["good"] = commit(p.repo, "Start", **broken)
    culprit = commit(p.repo, "Change", state="bad")
    for name in broken:
        commit(p.repo, "Mend", **{name: f"int {name[0]};"})
    p.recipe["build"]["steps"] = ["cc -fsyntax-only a.c b.c", 'cp state "$PREFIX"']
    assert p.bisect().culprit == culprit


@pytest.mark.parametrize("rest", [{}, {"repairs": [{"commit": "a"}], "builds": {}}])
def test_a_damaged_list_of_repairs_counts_as_empty(tmp_path, rest):
    (tmp_path / "repairs").mkdir()
    (tmp_path / "repairs/repairs.json").write_text(json.dumps({"format": 1, **rest}))
    assert RepairBook(tmp_path).known_for("a-key") is None


def with_compared_outputs(p):
    p.probe.update(command='"$PREFIX/app"; echo $? > "$OUTPUT_DIR/out"', output={"file": "out"})
    return p


def test_a_repaired_good_end_gives_the_outputs_to_compare_with(project):
    p = with_compared_outputs(history(project, 4, a={0: "gone", 1: "0"}, v={3: "1"}))
    assert "is 1.0, expected 0.0" in p.test().symptom.detail
    shutil.rmtree(p.work)
    result = p.bisect()
    assert (result.culprit, result.symptom.kind) == (p.commits[3], Kind.WRONG_RESULT)


@pytest.mark.slow
def test_outputs_that_the_good_end_owes_to_its_repair_get_no_commit_blamed(project):
    p = with_compared_outputs(history(project, 3, a={0: "gone", 2: "0"}))
    git(p.repo, "checkout", "-qb", "stable", p.commits[0])
    lender = commit(p.repo, "Mend it differently", **{"main.c": MAIN.format(a=1, b=0, c=0)})
    result = p.bisect()
    assert [repair.source for repair in result.repairs] == [lender]
    assert (result.status, result.candidates[-1].hash) == (Status.RANGE, lender)


def with_a_needless_fix(project, values, lent):
    """The first commit lacks a name. The later ones define it, and another branch removes it."""
    p = history(project, 1, a={0: "gone"})
    p.commits += [commit(p.repo, "Define", **{"gone.h": f"#define gone {v}\n"}) for v in values]
    git(p.repo, "checkout", "-qb", "stable", p.commits[0])
    commit(p.repo, "Mend", **{"main.c": MAIN.format(a=lent, b=0, c=0)})
    p.recipe["build"]["steps"][0] = 'touch gone.h; cc -include gone.h main.c v.c -o "$PREFIX/app"'
    return p


@pytest.mark.slow
def test_a_repair_that_the_bad_end_does_not_need_does_not_hide_its_fault(project):
    p = with_a_needless_fix(project, values=[0, 1], lent=0)
    assert p.bisect().culprit == p.commits[2]


def test_a_repair_that_the_good_end_does_not_need_does_not_make_it_fail(project):
    p = with_a_needless_fix(project, values=[0, 1], lent=1)
    assert p.test(p.commits[0]).symptom.kind is Kind.FAILED
    assert p.bisect(good=p.commits[1]).culprit == p.commits[2]


@pytest.mark.slow
def test_a_repair_that_the_good_end_does_not_need_does_not_change_the_reference(project):
    p = with_a_needless_fix(project, values=[0, 1], lent=1)
    assert p.test(p.commits[0]).symptom.kind is Kind.FAILED
    assert with_compared_outputs(p).bisect(good=p.commits[1]).culprit == p.commits[2]


def test_a_reference_with_a_needless_repair_does_not_hide_the_first_change(project):
    p = with_a_needless_fix(project, values=[0], lent=1)
    git(p.repo, "checkout", "-q", "main")
    first = commit(p.repo, "Change the output", **{"main.c": MAIN.format(a=1, b=0, c=0)})
    commit(p.repo, "Change it again", **{"main.c": MAIN.format(a=2, b=0, c=0)})
    assert p.test(p.commits[0]).symptom.kind is Kind.FAILED
    assert with_compared_outputs(p).bisect(good=p.commits[1]).culprit == first


def test_a_guessed_repair_that_breaks_the_build_is_left_out(project):
    p = with_a_needless_fix(project, values=[0], lent="spare")
    p.recipe["build"]["steps"].insert(0, "test -e gone.h || echo '#define spare 0' > gone.h")
    assert p.test(p.commits[0]).symptom.passed
    assert p.test(p.commits[1]).symptom.passed
