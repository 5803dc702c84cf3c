import json
import subprocess

import numpy as np
import pytest

from bisector import Kind, load_probe, typed_probe
from bisector.suites.selection import Selection
from tests.helpers import VENDORS, run_probe, write_probe


@pytest.fixture
def symptom_of(tmp_path, teaching):
    """Run a command with no build, and with no look for a device."""

    def run(command, **keys):
        probe = write_probe(tmp_path, command=command, compile_only=True, **keys)
        return run_probe(probe, teaching).symptom

    return run


@pytest.mark.parametrize(
    ("command", "kind", "code"),
    [
        ("exit 0", Kind.PASS, None),
        ("exit 125", Kind.CANNOT_TELL, None),
        ("exit 255", Kind.FAILED, None),
        ("exit 156", Kind.FAILED, None),
        ("exit 134", Kind.CRASH, "SIGABRT"),
        ("kill -SEGV $$", Kind.CRASH, "SIGSEGV"),
        ("echo failed: CL_INVALID_VALUE; exit 1", Kind.FAILED, "CL_INVALID_VALUE"),
    ],
)
def test_exit_codes(symptom_of, command, kind, code):
    symptom = symptom_of(command)
    assert (symptom.kind, symptom.code) == (kind, code)


@pytest.mark.parametrize(
    ("cases", "kind"),
    [
        ('<testcase name="a"/><testcase name="b"><skipped/></testcase>', Kind.PASS),
        ('<testcase name="a"/><testcase name="b"><failure/></testcase>', Kind.FAILED),
        ('<testcase name="b"><skipped/></testcase>', Kind.CANNOT_TELL),
        ("", Kind.CANNOT_TELL),
        ("<torn", Kind.CANNOT_TELL),
    ],
)
def test_a_junit_file_outranks_exit_0(symptom_of, cases, kind):
    command = f"echo '<testsuite>{cases}</testsuite>' > $OUTPUT_DIR/r"
    assert symptom_of(command, junit="r").kind is kind


@pytest.mark.parametrize(
    ("results", "status", "kind"),
    [
        ({"hostptr": "pass"}, 0, Kind.PASS),
        ({"hostptr": "fail", "if": "pass"}, 1, Kind.FAILED),
        ({"hostptr": "skip"}, 0, Kind.CANNOT_TELL),
        (None, 156, Kind.CANNOT_TELL),
        (None, 0, Kind.CANNOT_TELL),
    ],
)
def test_the_conformance_suites_own_verdict(tmp_path, teaching, results, status, kind):
    report = json.dumps({"cmd": "test_basic", "results": results})
    write = f"echo '{report}' > \"$CL_CONFORMANCE_RESULTS_FILENAME\"" if results else ""
    (tmp_path / "test_basic").write_text(f"echo PASSED $1\n{write}\nexit {status}\n")
    probe = write_probe(tmp_path, cts="sh test_basic hostptr")
    assert run_probe(probe, teaching).symptom.kind is kind


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("custom@run simple kernel", Kind.PASS),
        ("piglit.api_.clgetdeviceinfo", Kind.FAILED),
        ("api@no such test", Kind.CANNOT_TELL),
    ],
)
def test_piglit(tmp_path, name, kind):
    assert run_probe(write_probe(tmp_path, piglit=name)).symptom.kind is kind


def test_clpeak_must_print_its_figure(tmp_path, monkeypatch):
    metric = {"pattern": r"latency : ([0-9.]+)", "better": "lower"}
    probe = write_probe(tmp_path, command="clpeak --kernel-latency", metric=metric)
    assert run_probe(probe).metric > 0
    # With a compile error clpeak still exits 0.
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-Duint=}")
    assert run_probe(typed_probe("clpeak --kernel-latency")).symptom.passed
    assert run_probe(probe).symptom.kind is Kind.FAILED


@pytest.mark.parametrize("keys", [{"command": "clpeak"}, {"piglit": "custom@run simple kernel"}])
def test_a_platform_with_no_device_is_no_pass(tmp_path, keys):
    symptom = run_probe(write_probe(tmp_path, **keys), VENDORS / "rusticl.icd").symptom
    assert symptom.kind is Kind.NO_DEVICE


@pytest.mark.parametrize(("value", "kind"), [(1.001, Kind.PASS), (1.1, Kind.WRONG_RESULT)])
def test_a_file_is_compared_within_a_tolerance(symptom_of, tmp_path, value, kind):
    (tmp_path / "reference.txt").write_text("value 1.0e0, -2\n")
    keys = {"output": {"file": "out", "reference": "reference.txt"}, "compare": {"abs": 0.01}}
    assert symptom_of(f'echo "value {value}, -2" > "$OUTPUT_DIR/out"', **keys).kind is kind


@pytest.mark.parametrize(
    ("command", "kind", "words"),
    [
        ("true", Kind.FAILED, "left no readable out"),
        ('echo 1 1 > "$OUTPUT_DIR/out"', Kind.WRONG_RESULT, "2 numbers, and not 1"),
    ],
)
def test_a_missing_file_or_another_count_is_no_pass(symptom_of, tmp_path, command, kind, words):
    (tmp_path / "reference.txt").write_text("1\n")
    symptom = symptom_of(command, output={"file": "out", "reference": "reference.txt"})
    assert (symptom.kind, words in symptom.detail) == (kind, True)


def test_a_compile_only_probe_needs_no_device(tmp_path):
    deviceless = VENDORS / "rusticl.icd"
    probe = write_probe(tmp_path, command="true", compile_only=True)
    assert run_probe(probe, deviceless).symptom.passed
    (tmp_path / "call.py").write_text("def probe(library): assert 'Rusticl' not in library, 'no'")
    symptom = run_probe(
        write_probe(tmp_path, python="call.py", compile_only=True), deviceless
    ).symptom
    assert (symptom.kind, symptom.phase) == (Kind.COMPILE_ERROR, "compile")


def test_a_full_gpu_is_a_symptom(symptom_of):
    command = "echo 'drm_intel_gem_bo_context_exec() failed: No space left on device'; exit 1"
    assert symptom_of(command).kind is Kind.FAILED


@pytest.mark.parametrize(
    ("name", "write", "other"),
    [
        ("sum", "echo 0x1f3a", "echo 0x1f3b"),
        ("sum", "echo 12ab34", "echo 12ab35"),
        ("image", r"printf 'P6 1 1 255\n\001\200\377'", r"printf 'P6 1 1 255\n\001\201\377'"),
        ("fft.npy", "cat one.npy", "cat other.npy"),
    ],
)
def test_no_part_of_an_output_file_goes_uncompared(symptom_of, tmp_path, name, write, other):
    np.save(tmp_path / "one.npy", [1 + 2j])
    np.save(tmp_path / "other.npy", [1 + 3j])
    subprocess.run(f"{write} > {name}", shell=True, cwd=tmp_path, check=True)
    for command, kind in ((write, Kind.PASS), (other, Kind.WRONG_RESULT)):
        output = {"file": name, "reference": name}
        assert symptom_of(f'{command} > "$OUTPUT_DIR/{name}"', output=output).kind is kind


def test_constant_noise_on_stderr_does_not_merge_two_faults(symptom_of):
    noisy = 'echo "LOADER: failed to open iris" >&2; echo "error: {}"; exit 1'
    one, other = (symptom_of(noisy.format(fault)) for fault in ("refused", "mismatch"))
    assert one.signature != other.signature


def test_a_summary_that_is_always_the_same_does_not_merge_two_faults(symptom_of):
    summed_up = 'echo "error: {}"; echo "1 test failed"; exit 1'
    one, other = (symptom_of(summed_up.format(fault)) for fault in ("refused", "mismatch"))
    assert one.signature != other.signature


@pytest.mark.parametrize(
    ("test", "kind"), [("a", Kind.PASS), ("b", Kind.CRASH), ("c", Kind.CANNOT_TELL)]
)
def test_a_crash_of_the_cts_counts_only_for_the_test_that_ran(tmp_path, teaching, test, kind):
    (tmp_path / "test_basic").write_text('printf "a...\\na passed\\nb...\\n"; kill -SEGV $$')
    probe = load_probe(write_probe(tmp_path, cts="sh test_basic"))
    chosen = probe.selecting(Selection(test=test, whole_suite=True))
    assert run_probe(chosen, teaching).symptom.kind is kind
