import bisector
from bisector import Kind, Status
from bisector.demo import write_demo
from tests.helpers import git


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
