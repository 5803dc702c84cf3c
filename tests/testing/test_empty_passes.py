"""A pass has to mean something."""

import shlex

from bisector import Kind, Status, probe, typed_probe
from tests.helpers import POCL, cli_json, write_probe


def test_a_command_that_never_loads_the_driver_is_the_reason(project):
    p = project("ok ok")
    p.recipe["driver"] = {"icd": str(POCL)}
    assert "at both ends, the command passed without ever loading" in p.bisect().reason
    assert "without ever loading" in probe(typed_probe("true"), POCL).notes[0]
    assert not probe(typed_probe("clinfo -l"), POCL).notes


def test_ends_that_only_print_otherwise_stop_early_with_the_flag_that_works(project):
    p = project()
    command = p.arguments("--run", 'echo "run $$"; echo "sum (1+2): $(cat "$PREFIX/state")"')
    result = cli_json(*command)[1]
    assert (result["status"], result["runs"] < 10) == (Status.INCONCLUSIVE, True)
    assert "good: sum (1+2): ok\n  bad:  sum (1+2): bad\n" in result["reason"]
    flags = shlex.split(result["reason"].split("fault, add ")[1].split(". If")[0])
    assert cli_json(*command, *flags)[1]["culprit"] == p.commits[5]


def test_against_compares_the_metric(tmp_path, teaching):
    speed = "grep -q teaching $OCL_ICD_VENDORS/* && echo 50$(shuf -i 0-9 -n 1) || echo 900"
    metric = {"pattern": r"^(\d+)", "better": "higher"}
    file = write_probe(tmp_path, command=speed, metric=metric)
    code, slow = cli_json("probe", file, "--icd", teaching, "--against", POCL)
    assert (code, slow["symptom"]["kind"]) == (1, Kind.SLOW)
    assert "here and 900 on the reference" in slow["notes"][0]
    assert cli_json("probe", file, "--icd", POCL, "--against", teaching)[0] == 0
