import subprocess
from xml.etree import ElementTree

import pytest

from bisector import InputError, Kind, load_probe
from bisector.probing.device import tells_of_a_gpu_fault
from bisector.suites import cts, junit
from bisector.suites.junit import read_junit_or_csv
from bisector.suites.piglit import read_piglit
from bisector.suites.suite import UnreadableResults
from bisector.suites.verdict import one_test
from tests.helpers import run_probe, write_probe


@pytest.mark.parametrize("key", ["command", "cts", "piglit"])
def test_a_probe_with_nothing_to_run_is_refused(tmp_path, key):
    with pytest.raises(InputError, match=rf"probe\.yaml:1: `{key}` is empty"):
        load_probe(write_probe(tmp_path, **{key: ""}))


PIGLIT_RESULTS = """<testsuites><testsuite name="piglit">
<testcase classname="piglit.api_" name="slow" status="timeout"><error/></testcase>
<testcase classname="piglit.api_" name="odd" status="warn"></testcase>
<testsuite name="piglit.program.execute.add">
<testcase classname="piglit.program.execute.add" name="small" status="pass"/>
<testcase classname="piglit.program.execute.add" name="large" status="fail"><failure/></testcase>
<system-out>Expecting 3, but got 4</system-out>
</testsuite></testsuite></testsuites>"""


def test_piglits_subtests_and_rarer_outcomes_are_read(tmp_path):
    (tmp_path / "r.xml").write_text(PIGLIT_RESULTS)
    results = read_piglit(tmp_path / "r.xml", "")
    assert results.outcomes == {
        "piglit.api_.slow": "timeout",
        "piglit.api_.odd": "warn",
        "piglit.program.execute.add.small": "pass",
        "piglit.program.execute.add.large": "fail",
        "piglit.program.execute.add": "fail",
    }
    assert "but got 4" in results.messages["piglit.program.execute.add.large"]
    assert one_test(results, "program@execute@add@small")[0].passed


def test_piglit_without_its_device_is_no_pass(tmp_path):
    probe = write_probe(tmp_path, piglit="api@clgetdeviceinfo", env={"PIGLIT_CL_PLATFORM": "None"})
    assert run_probe(probe).symptom.kind is Kind.NO_DEVICE


def test_ctests_names_are_not_doubled(tmp_path):
    (tmp_path / "CTestTestfile.cmake").write_text("add_test(a.b true)\nadd_test(c false)\n")
    subprocess.run(["ctest", "--output-junit", "r.xml"], cwd=tmp_path, capture_output=True)
    assert read_junit_or_csv(tmp_path / "r.xml", "").outcomes == {"a.b": "pass", "c": "fail"}


def test_deqp_runners_results_are_read(tmp_path):
    lines = ["a,Pass,0.1", "b,UnexpectedImprovement(Pass),1", '"c,d",Crash,2', "e,Flake,0"]
    lines += ["", "# f,Fail"]
    (tmp_path / "results.csv").write_text("\n".join(lines))
    outcomes = read_junit_or_csv(tmp_path / "results.csv", "").outcomes
    assert outcomes == {"a": "pass", "b": "pass", "c,d": "crash", "e": "pass"}


def test_a_crash_of_the_cts_is_put_on_the_test_that_was_running(tmp_path, teaching):
    script = (
        'test "$CL_DEVICE_TYPE" = all || exit 1; printf "a...\\na passed\\nb...\\n"; kill -11 $$'
    )
    run = run_probe(write_probe(tmp_path, cts=script), teaching, device="Teaching")
    assert (run.symptom.kind, dict(run.tests)) == (Kind.CRASH, {"a": "pass", "b": "crash"})


@pytest.mark.parametrize(
    ("line", "is_about_a_gpu"),
    [
        ("xe 0000:03:00.0: [drm] GT0: Timedout job: seqno=5, guc_id=2, flags=0x0", True),
        ("Fence expiration time out i915-0000:00:02.0:app[123]:4!", True),
        ("i915 0000:00:02.0: [drm] GPU HANG: ecode 9:1:85dffffb", True),
        ("game.exe: segfault at 0 ip 00007f sp 00007ffd error 4", False),
        ("amdgpu 0000:03:00.0: using the default mode after a change", False),
    ],
)
def test_the_kernel_log_is_read_for_gpus_alone(line, is_about_a_gpu):
    assert tells_of_a_gpu_fault(line) == is_about_a_gpu


def test_a_junit_case_that_failed_and_was_skipped_has_failed():
    case = ElementTree.fromstring("<testcase><skipped/><failure/></testcase>")
    assert junit._outcome(case) == "fail"


@pytest.mark.parametrize("line", ["b", "b,Fial,0.1"])
def test_a_line_that_is_no_result_is_named(tmp_path, line):
    (tmp_path / "results.csv").write_text(f"a,Pass,0.1\n{line}\n")
    with pytest.raises(UnreadableResults, match="line 2 is not"):
        read_junit_or_csv(tmp_path / "results.csv", "")


def test_a_test_that_is_listed_twice_keeps_its_first_failure(tmp_path):
    (tmp_path / "results.csv").write_text("a,Fail\na,Pass\nb,Pass\nb,Crash\nb,Fail\n")
    assert read_junit_or_csv(tmp_path / "results.csv", "").outcomes == {"a": "fail", "b": "crash"}


@pytest.mark.parametrize("text", ["", '{"results": {"a": "pa', "{}", "[]", '{"results": []}'])
def test_damaged_results_of_the_cts_are_not_read(tmp_path, text):
    (tmp_path / "cts.json").write_text(text)
    with pytest.raises(UnreadableResults):
        cts.SUITE.read(tmp_path / "cts.json", "")


def test_a_crash_of_the_cts_between_two_tests_is_put_on_neither():
    assert cts.SUITE.read_progress("a...\na passed\n", "crash").outcomes == {}
