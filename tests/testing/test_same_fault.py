"""One fault may fail in several ways, and another fault still hides the answer."""

import shlex

import pytest

from bisector import Status
from tests.helpers import commit

ASSERTS = "llvm.cc:7: {}: Assertion `{}' failed.".format
HEAP = "echo 'double free or corruption (out)' >&2; kill -ABRT $$"
JUNIT = "echo '<testsuite>{}</testsuite>' > \"$OUTPUT_DIR/r.xml\"".format
CASE = '<testcase name="{}">{}</testcase>'.format


def fails(message):
    return f"echo {shlex.quote(message)} >&2; exit 1"


def suite(*failing):
    return JUNIT("".join(CASE(name, "<failure/>" * (name in failing)) for name in "ab"))


def history(project, earlier, later, passing="true", kept=""):
    p = project("ok")
    scripts = [passing] * 2 + [earlier] * 3 + [later] * 2
    p.commits = [
        commit(p.repo, "Change", t=script, number=str(n), kept=kept)
        for n, script in enumerate(scripts)
    ]
    p.recipe["source"]["good"] = p.commits[0]
    p.recipe["build"]["steps"] = ['cp t number "$PREFIX"']
    p.probe["command"] = '. "$PREFIX/t"'
    return p


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (fails(ASSERTS("run_passes", "n > 0")), fails(ASSERTS("runKernelPasses", "n > 0"))),
        (fails("error in get_size: no room for it"), fails("error in size_of: no room for it")),
        (fails("FAIL on v1.0-3-gab12cde"), fails("FAIL on v1.1")),
        (fails("FAIL on Mesa 25.0.0-devel"), fails("FAIL on Mesa 25.0.0-rc1")),
        (HEAP, "kill -SEGV $$"),
        (
            fails("FAIL: the sum is wrong"),
            f"echo FAIL: the sum is wrong; {fails('FAIL: so is it')}",
        ),
    ],
)
def test_one_fault_with_two_faces_is_found(project, earlier, later):
    p = history(project, earlier, later)
    assert p.bisect().culprit == p.commits[2]


def test_a_suite_may_gain_a_second_failing_test(project):
    p = history(project, suite("b"), suite("a", "b"), suite())
    p.probe["junit"] = "r.xml"
    result = p.bisect()
    assert result.culprit == p.commits[2]
    assert "one has more" in result.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (fails(ASSERTS("run_passes", "m > 0")), fails(ASSERTS("run_passes", "n > 0"))),
        (fails(ASSERTS("run_passes", "n > 0")), fails(ASSERTS("emit_code", "n > 0"))),
        (fails("FAIL: test_add"), fails("FAIL: test_mul")),
        ("kill -ABRT $$", "kill -SEGV $$"),
    ],
)
def test_another_fault_hides_the_answer_until_the_user_says_otherwise(project, earlier, later):
    p = history(project, earlier, later, kept="run_passes emit_code")
    result = p.bisect()
    assert result.status is Status.RANGE
    assert f"the answer is {p.commits[2]}: add --any-failure" in result.reason
    assert p.bisect({"any_failure": True}).culprit == p.commits[2]


def test_an_earlier_commit_may_print_a_second_failure(project):
    both = f"echo FAIL: the sum is wrong; {fails('FAIL: so is it')}"
    p = history(project, both, fails("FAIL: the sum is wrong"))
    result = p.bisect()
    assert result.culprit == p.commits[2]
    assert "it prints the bad end's failure too" in result.notes[0]


@pytest.mark.slow
def test_a_suite_in_which_another_test_fails_shows_another_fault(project):
    p = history(project, suite("a"), suite("b"), suite())
    p.probe["junit"] = "r.xml"
    result = p.bisect()
    assert (result.status, result.candidates[-1].hash) == (Status.RANGE, p.commits[5])
