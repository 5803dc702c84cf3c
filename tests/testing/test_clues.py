"""Words from the failure, the probe and a hint choose what is tried first, and nothing more."""

import pytest

import bisector
from bisector import Kind, Observation, Symptom, load_probe
from bisector.testing.clues import built_ins_of, clue_factors, find_clues, words_of
from tests.helpers import commit

FILES = {"a": ["lib/CL/queue.c"], "b": ["lib/llvm/loops.cc"], "c": ["README", "lib/sqrt.cl"]}
TEXTS = {
    "a": "Tidy\n+  case CL_KERNEL_LOCAL_MEM_SIZE: get_group_id(__builtin_nanf)",
    "b": 'Tidy\n@@ -1 +1 @@ run_passes(void)\n+  log("no room for the loop");',
    "c": "Speed up barriers\n+  async_work_group_copy",
}


@pytest.mark.parametrize(
    ("detail", "backtrace", "source", "hint", "commits"),
    [
        ("CL_KERNEL_LOCAL_MEM_SIZE is 0", None, "", "", "a"),
        ("../source/lib/CL/queue.c:41: failed", None, "", "", "a"),
        ("queue.c:41: failed", None, "", "", "a"),
        ("error: no room for the loop (7)", None, "", "", "b"),
        ("hang", "#0 run_passes () at x.cc:3", "", "", "b"),
        ("wrong", None, "async_work_group_copy((local float *)0, x, 1, 0);", "", "c"),
        ("wrong", None, "*x = sqrt(*x);", "", "c"),
        ("wrong", None, "/* run_passes() */ *x = 1;", "", ""),
        ("wrong", None, 'x[get_group_id(0)] = __builtin_nanf("");', "", ""),
        ("wrong", None, "", "barriers", "c"),
        ("wrong", None, "", "lib/llvm", "b"),
        ("ueue.c:41: LOCAL_MEM_SIZES", None, "", "", ""),
    ],
)
def test_which_commits_a_clue_points_to(tmp_path, detail, backtrace, source, hint, commits):
    (tmp_path / "k.cl").write_text(f"kernel void f(global float *x) {{ {source} }}")
    from_probe = built_ins_of(load_probe(tmp_path / "k.cl"))
    failure = Observation(Symptom(Kind.FAILED, detail), backtrace=backtrace)
    clues = find_clues(words_of(failure, from_probe, [hint]), FILES, TEXTS, 100)
    assert "".join(clue_factors(clues, 100)) == commits


@pytest.mark.parametrize(("named", "most_builds"), [(21, 5), (9, 11)])
def test_a_clue_saves_builds_and_a_false_one_changes_no_answer(project, named, most_builds):
    p = project("ok")
    for n in range(1, 33):
        word = "use pool_size" if n == named else f"line {n}"
        p.commits.append(commit(p.repo, "Change", number=word, state="bad" if n >= 21 else "ok"))
    p.probe["command"] = '! grep -q bad "$PREFIX/state" || { echo "error: pool_size is 0"; false; }'
    result = p.bisect()
    assert (result.culprit, result.builds <= most_builds) == (p.commits[21], True)
    assert ("`pool_size` from the failure (2 commits) led here" in result.notes[0]) == (named == 21)


def test_a_crash_that_prints_nothing_points_to_the_function_that_it_is_in(project):
    p = project("ok")
    p.commits = []
    for n in range(17):
        where = "0" if n >= 11 else "&value"
        source = f"int value;\nvoid store_value(void)\n{{\n    *(volatile int *){where} = 1;\n}}\n"
        source += "int main(void) { store_value(); }\n"
        p.commits.append(commit(p.repo, "Change", number=str(n), **{"main.c": source}))
    p.recipe["source"]["good"] = p.commits[0]
    p.recipe["build"]["steps"] = ['cc -fPIE -pie main.c -o "$PREFIX/app"', 'cp number "$PREFIX"']
    p.probe["command"] = '"$PREFIX/app"'
    result = p.bisect()
    assert (result.culprit, result.builds <= 5) == (p.commits[11], True)
    assert "`store_value` from the failure (1 commit) led here" in result.notes[0]


def test_a_scripts_own_words_and_words_that_are_everywhere_are_no_clues(project):
    p = project("ok")
    everywhere = {f"file{n}": "pool_size" for n in range(60)}
    p.recipe["source"]["good"] = commit(p.repo, "Start", **everywhere)
    for n in range(1, 17):
        word = {3: "pool_size", 5: "scale_all", 11: "tile_count"}.get(n, f"line {n}")
        commit(p.repo, "Change", number=word, state="bad" if n >= 11 else "ok")
    (p.root / "check.sh").write_text(
        'scale_all() { ! grep -q bad "$PREFIX/state"; }\n'
        'scale_all || { echo "error: pool_size and tile_count are 0"; false; }\n'
    )
    p.probe["command"] = "sh check.sh"
    events = []
    bisector.bisect(p.load(), bisector.Options(p.work), events.append)
    clues = {event.text.split("`")[1] for event in events if "for the clue" in event.text}
    assert clues == {"tile_count"}
