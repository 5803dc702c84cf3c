import pytest

import bisector
from bisector import Kind, Status
from bisector.demo import write_demo
from tests.helpers import commit, git


def test_a_bare_kernel_is_the_whole_test(tmp_path):
    kernel = tmp_path / "mine.cl"
    kernel.write_text(
        "kernel void f(global const float *a, global float *b, float k, int n) {\n"
        "    int i = get_global_id(0);\n    if (i < n) b[i] = a[i] * k - b[i];\n}\n"
    )
    path = write_demo("precision", tmp_path / "demo")
    recipe = bisector.load_recipe(path, bisector.Overrides(probe=str(kernel), good="v1.1~14"))
    result = bisector.bisect(recipe, bisector.Options(tmp_path / "work"))
    assert result.culprit == git(path.parent / "driver", "rev-parse", ":/Contract")
    assert result.symptom.kind is Kind.WRONG_RESULT


def test_a_commands_file_is_compared_with_the_good_ends(project):
    p = project("1.0 1.0001 1.0002 1.5 1.5")
    p.probe["command"] = 'echo "energy: $(cat "$PREFIX/state")" > "$OUTPUT_DIR/out"'
    p.probe.update(output={"file": "out"}, compare={"rel": 0.01})
    assert p.bisect().culprit == p.commits[3]
    assert "is 1.5, expected 1.0" in p.test().symptom.detail


def test_a_good_end_that_disagrees_with_itself_is_not_bisected(project):
    p = project()
    p.probe.update(command='echo $$ > "$OUTPUT_DIR/out"', output={"file": "out"})
    result = p.bisect()
    assert (result.status, result.candidates) == (Status.INCONCLUSIVE, ())
    assert "disagrees with itself" in result.reason


def writing(project, states, before="true"):
    """The probe's output is the build's state. `before` has the number of the run in `$n`."""
    p = project(states)
    count = "echo >> runs; n=$(wc -l < runs)"
    write = 'echo "$state" > "$OUTPUT_DIR/out"'
    p.probe["command"] = f'{count}; state=$(cat "$PREFIX/state"); {before}; {write}'
    p.probe["output"] = {"file": "out"}
    return p


@pytest.mark.slow
def test_if_the_good_end_does_not_build_the_bad_end_is_not_said_to_pass(project):
    p = writing(project, "broken 1 2")
    result = p.bisect()
    assert (result.status, result.candidates) == (Status.INCONCLUSIVE, ())
    assert "the good end gave no outputs to compare with" in result.reason


@pytest.mark.slow
def test_outputs_that_an_outage_kept_back_are_recorded_by_the_next_run(project):
    p = writing(project, "1 2", "test $n -gt 3 || kill -SEGV $$")
    assert "the good end gave no outputs" in p.bisect().reason
    assert p.bisect().culprit == p.commits[1]


@pytest.mark.slow
def test_a_good_end_that_disagrees_with_itself_only_later_gets_nobody_blamed(project):
    fifth_run_differs = "echo >> runs$state; test $state$(wc -l < runs$state) != 15 || state=2"
    p = writing(project, "1 2", fifth_run_differs)
    result = p.bisect()
    assert (result.status, result.candidates) == (Status.INCONCLUSIVE, ())
    assert "disagrees with itself" in result.reason


@pytest.mark.slow
def test_stored_outputs_are_recorded_again_once_the_probes_input_has_changed(project):
    p = writing(project, "1 2 3", "state=$((state / $(cat divi*)))")
    (p.root / "divisor").write_text("1")
    assert p.bisect().culprit == p.commits[1]
    (p.root / "divisor").write_text("3")
    assert p.bisect().culprit == p.commits[2]


def test_a_crash_is_found_although_the_outputs_cannot_be_compared(project):
    p = writing(project, "ok crash", "test $state != crash || kill -SEGV $$; state=$n")
    result = p.bisect()
    assert result.culprit == p.commits[1]
    assert "The good end disagrees with itself" in result.notes[-1]


def test_outputs_are_not_compared_without_a_good_end_and_the_result_says_so(project):
    p = writing(project, "1 2")
    p.recipe["build"]["steps"] = ['echo 1 > "$PREFIX/state"']
    del p.recipe["source"]["good"]
    result = p.bisect()
    assert (result.status, "give one with --good" in result.reason) == (Status.INCONCLUSIVE, True)
    outcome = bisector.test(p.load(), "main", bisector.Options(p.work))
    assert "give one with --good" in outcome.notes[0]


def test_a_command_that_is_missing_at_the_good_end_is_a_fault_of_the_set_up(project):
    p = writing(project, "1 2", "no-such-tool || exit")
    with pytest.raises(bisector.SetupError, match=r"the good end cannot be tested.*not found"):
        p.bisect()


@pytest.mark.slow
def test_the_outputs_of_a_driver_that_did_nothing_are_not_the_reference(project):
    p = writing(project, "ok", 'grep -q yes "$PREFIX/works" || state=0')
    changes = [{"works": "no", "state": "1"}, {"state": "2"}, {"number": "2"}, {"works": "yes"}]
    commits = [commit(p.repo, "Change", **files) for files in changes]
    p.recipe["source"]["good"] = commits[0]
    p.recipe["build"]["steps"] = ['cp state works number "$PREFIX"']
    p.recipe["probes"]["works"] = {"command": 'grep -q yes "$PREFIX/works"'}
    p.recipe["sanity"] = "works"
    assert p.bisect().culprit == commits[1]
