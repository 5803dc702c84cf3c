"""Kernels, programs and scripts are probes as they stand."""

from pathlib import Path

import numpy as np
import pytest

import bisector
from bisector import InputError, Kind
from bisector.comparing.reference import Reference
from bisector.probing.made_up_inputs import FACT, fits
from tests.helpers import VENDORS, cli, run_probe

pytestmark = pytest.mark.usefixtures("shared_cache")
HEAD = "kernel void f(global int *out, global const int *picks, int n, int step) {"
HEAD += " int i = get_global_id(0); "


def file(tmp_path, text, name="k.cl"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_inputs_that_write_nothing_give_way_to_ones_that_do(tmp_path, teaching):
    source = "#ifndef K\n#define K 2\n#endif\n" + HEAD + "if (i < n - step) out[i] *= K; }"
    run = run_probe(file(tmp_path, source), teaching, against="-DK=3")
    assert run.symptom.kind is Kind.WRONG_RESULT
    assert run.facts["inputs"][0].startswith("The inputs of f were made up: falling integer")


def test_inputs_that_stray_in_silence_are_caught_by_oclgrind(tmp_path, teaching):
    source = HEAD + "int bins[8] = {1, 2}; out[i] = bins[picks[i] % 9] * 0 + 7; }"
    source = source.replace("int bins", "volatile int bins")
    run = run_probe(file(tmp_path, source), teaching)
    assert (run.symptom.passed, run.facts[FACT]) == (True, [1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "choice"),
    [
        ("out[0] = i;", "one work-group"),
        ("out[i] = get_group_id(0) * get_local_size(0) + get_local_id(0) - i;", "integer scalars"),
    ],
)
def test_inputs_must_give_one_result_in_any_order_of_the_groups(
    tmp_path, monkeypatch, body, choice
):
    monkeypatch.setenv("POCL_DEVICES", "basic")  # One thread runs the groups, always in one order.
    kernel = file(tmp_path, "__attribute__((reqd_work_group_size(4, 1, 1))) " + HEAD + body + "}")
    run = run_probe(kernel, VENDORS / "pocl.icd")
    assert run.symptom.passed and f"made up: {choice}" in run.facts["inputs"][0]


def test_where_no_inputs_suit_there_is_no_verdict_and_a_draft(tmp_path, teaching):
    kernel = file(tmp_path, HEAD + "if (n == 12345) out[i] = 1; }")
    symptom = run_probe(kernel, teaching).symptom
    assert (symptom.kind, "it writes nothing" in symptom.detail) == (Kind.CANNOT_TELL, True)
    draft = tmp_path / "k.probe.yaml"
    draft.write_text(draft.read_text().replace("'1024'", "'12345'"))
    assert bisector.load_probe(draft).plan["cases"][0]["args"][2]["values"] == [12345]


def test_a_stored_baseline_is_used_only_for_the_launches_that_it_is_of(tmp_path):
    reference = Reference(tmp_path)
    reference.save("out", np.zeros(1))
    one = file(tmp_path, HEAD + "}")
    two = file(tmp_path, HEAD + "}\nvoid kernel g(global int *x) {}", "two.cl")
    assert [fits(bisector.load_probe(each), reference) for each in (one, two)] == [True, False]


def test_a_missing_definition_names_the_line_and_the_option(tmp_path, teaching):
    kernel = file(tmp_path, f"\n{HEAD}\nout[i] = TILE; }}", "k.ocl.txt")
    symptom = run_probe(kernel, teaching).symptom
    assert symptom.kind is Kind.COMPILE_ERROR
    assert symptom.detail.startswith("k.ocl.txt:3: ") and "'-DTILE=...'" in symptom.detail


def test_a_missing_header_names_the_line_and_the_cure(tmp_path, teaching):
    kernel = file(tmp_path, f'\n#include "sizes.h"\n{HEAD} out[i] = TILE; }}')
    detail = run_probe(kernel, teaching).symptom.detail
    assert detail.startswith("k.cl:2: sizes.h was not found. Put it beside the kernel")


def test_a_variable_whose_type_is_missing_is_not_asked_for(tmp_path, teaching):
    kernel = file(tmp_path, f"{HEAD}\nreal half_of = 0.5; out[i] = half_of * TILE; }}")
    detail = run_probe(kernel, teaching).symptom.detail
    assert "-Dreal=" in detail and "-Dhalf_of" not in detail


@pytest.mark.parametrize(
    ("name", "newline"), [("t.program_test", "\n"), ("T.PROGRAM_TEST.txt", "\r")]
)
def test_a_piglit_test_is_judged_by_its_header(tmp_path, teaching, name, newline):
    header = "[config]\nkernel_name: f\n[test]\nname: five\narg_out: 0 buffer int[1] 5\n"
    source = "kernel void f(global int *out) { *out = 4; }"
    test = file(tmp_path, f"{header}[program source]\n{source}".replace("\n", newline), name)
    assert "is 4, expected 5" in run_probe(test, teaching).symptom.detail


@pytest.mark.parametrize("name", ["t.program_test", "repro.py"])
def test_an_empty_file_is_no_pass(tmp_path, name):
    with pytest.raises(InputError, match=f"{name} is empty"):
        bisector.load_probe(file(tmp_path, "\n", name))


def test_a_c_program_is_compiled_and_its_last_lines_and_log_are_shown(tmp_path, teaching):
    source = '#include <stdio.h>\nint main() { puts("first\\nerror: too few"); return 1; }'
    run = cli("probe", file(tmp_path, source, "my repro.c"), "--icd", teaching)
    assert "failed: exit 1: error: too few" in run.stdout and "  | first" in run.stdout
    assert "first" in Path(run.stdout.partition("log: ")[2].splitlines()[0]).read_text()


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("pass", Kind.PASS),
        ("sys.exit(3)", Kind.FAILED),
        ("sys.exit(125)", Kind.CANNOT_TELL),
        ("import absent", Kind.CANNOT_TELL),
    ],
)
def test_a_script_needs_no_function(tmp_path, teaching, line, kind):
    text = "import sys, pyopencl\nif __name__ == '__main__':\n"
    text += f"  pyopencl.create_some_context()\n  {line}"
    assert run_probe(file(tmp_path, text, "repro.py"), teaching).symptom.kind is kind


def test_a_script_that_exits_with_a_message(tmp_path, teaching):
    script = file(tmp_path, "raise SystemExit('too few')", "repro.py")
    assert run_probe(script, teaching).symptom.detail == "exit 1: too few"


def test_an_exception_in_a_library_is_put_on_the_scripts_own_line(tmp_path, teaching):
    script = file(tmp_path, "import json\njson.loads('{')", "repro.py")
    symptom = run_probe(script, teaching).symptom
    assert (symptom.kind, symptom.detail[:26]) == (Kind.FAILED, "JSONDecodeError at line 2:")


def test_mesa_without_a_device_names_its_variable(monkeypatch):
    monkeypatch.delenv("RUSTICL_ENABLE", raising=False)
    assert "RUSTICL_ENABLE=" in run_probe("vector-add", VENDORS / "rusticl.icd").symptom.detail


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"ulps": "-1"}, "--ulps: '-1' is not a tolerance"), ({"options": "-O0"}, "is for a kernel")],
)
def test_a_flag_that_does_not_fit_is_named(keys, words):
    with pytest.raises(InputError, match=words):
        bisector.typed_probe("true", keys)
