"""A pass has to mean something."""

import shlex

import pytest

from bisector import Kind, load_probe, probe, typed_probe
from tests.helpers import POCL, cli_json, write_probe


@pytest.mark.slow
def test_a_command_that_never_loads_the_driver_is_the_reason(project):
    p = project("ok ok")
    p.recipe["driver"] = {"icd": str(POCL)}
    assert "at both ends, the command passed without ever loading" in p.bisect().reason
    assert "without ever loading" in probe(typed_probe("true"), POCL).notes[0]
    assert not probe(typed_probe("clinfo -l"), POCL).notes


def test_what_a_program_prints_is_the_symptom_where_both_ends_exit_with_0(project):
    p = project()
    script = (
        'echo "run $$ took 1$(cat "$PREFIX/number") ms"; echo "sum (1+2): $(cat "$PREFIX/state")"'
    )
    result = cli_json(*p.arguments("--run", script))[1]
    assert result["culprit"] == p.commits[5]
    assert (
        "it prints 'sum (1+2): bad', where the good side prints 'sum (1+2): ok'"
        in result["notes"][0]
    )
    assert cli_json(*shlex.split(result["repeat_command"].partition("bisect-driver ")[2]))[0] == 1
    assert (
        cli_json(*p.arguments("--run", script, "--must-print", "^"))[1]["status"]
        == "not-reproduced"
    )


PROGRAM = """#include <CL/cl.h>
#include <stdio.h>
int main(int count, char **words) {{
    cl_platform_id platform; cl_device_id device = 0; char name[99]; cl_ulong bytes;
    {before}
    clGetPlatformIDs(1, &platform, 0);
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_{kind}, 1, &device, 0)) return 0;
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, 0);
    clGetDeviceInfo(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof bytes, &bytes, 0);
    printf("on %s at %p\\n", name, (void *)device);
    {after}
}}"""


def program(folder, icd, kind="ALL", before="", after="", **keywords):
    (folder / "p.c").write_text(PROGRAM.format(kind=kind, before=before, after=after))
    return probe(load_probe(folder / "p.c"), icd, **keywords)


def test_two_drivers_differ_by_an_answer_and_not_by_their_names(tmp_path, teaching):
    assert program(tmp_path, teaching, against=str(POCL)).example.symptom.passed
    symptom = program(
        tmp_path, teaching, after='printf("%lu", bytes);', against=str(POCL)
    ).example.symptom
    assert (symptom.kind, "it prints '16777216'" in symptom.detail) == (Kind.WRONG_RESULT, True)


def test_a_program_that_insists_on_a_gpu_gets_the_cpu_and_no_compiler_note(tmp_path):
    outcome = program(tmp_path, POCL, "GPU", after='puts("element 3 is 0"); return 1;')
    assert (str(outcome.example.symptom), "asks for a GPU" in outcome.notes[0]) == (
        "failed: exit 1",
        True,
    )


def test_a_program_that_prints_its_usage_has_tested_nothing(tmp_path, teaching):
    symptom = program(
        tmp_path, teaching, before='if (count < 2) return !puts("Usage: p N");'
    ).example.symptom
    assert (symptom.kind, "--run" in symptom.detail) == (Kind.CANNOT_TELL, True)


def test_against_compares_the_metric(tmp_path, teaching):
    speed = "grep -q teaching $OCL_ICD_VENDORS/* && echo 50$(shuf -i 0-9 -n 1) || echo 900"
    metric = {"pattern": r"^(\d+)", "better": "higher"}
    file = write_probe(tmp_path, command=speed, metric=metric)
    code, slow = cli_json("probe", file, "--icd", teaching, "--against", POCL)
    assert (code, slow["symptom"]["kind"]) == (1, Kind.SLOW)
    assert "here and 900 on the reference" in slow["notes"][0]
    assert cli_json("probe", file, "--icd", POCL, "--against", teaching)[0] == 0
