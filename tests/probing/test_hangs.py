"""How real drivers hang, and how they hide that something went wrong."""

import pytest

from bisector import Kind, load_probe
from bisector.model import HangClass
from bisector.recipe import LimitsSpec
from bisector.testing.limits import limits_for
from tests.helpers import OCLGRIND, POCL, VENDORS, run_probe, write_probe

OUT = {"out": {"buffer": "uint", "count": 1, "role": "inout", "value": 0}}
ENDLESS = "kernel void f(global volatile uint *out) { while (*out != 1) *out += 2; }"


@pytest.mark.slow
def test_a_spinning_kernel_is_seen_behind_a_sleeping_main_thread(tmp_path):
    run = run_probe(write_probe(tmp_path, ENDLESS, args=OUT, global_=1, timeout=12))
    assert (run.symptom.hang_class, run.symptom.phase) == (HangClass.SPINNING, "run")
    assert "libpocl" in run.backtrace


@pytest.mark.slow
@pytest.mark.parametrize(
    ("icd", "expected"), [(POCL, HangClass.DEADLOCK), (OCLGRIND, HangClass.SPINNING)]
)
def test_a_wait_that_never_ends(tmp_path, icd, expected):
    (tmp_path / "wait.py").write_text(
        "import pyopencl as cl\n"
        "def probe(context, queue):\n"
        "    cl.enqueue_marker(queue, wait_for=[never := cl.UserEvent(context)]).wait()\n"
    )
    run = run_probe(write_probe(tmp_path, python="wait.py", timeout=7), icd)
    assert (run.symptom.hang_class, run.symptom.phase) == (expected, "run")


def test_pocl_generates_code_in_the_compile_phase(tmp_path):
    (tmp_path / "look.py").write_text(
        "import os, pathlib\n"
        "def probe(context, queue, kit):\n"
        "    kit.build('kernel void f(global int *x) { *x = 1; }')\n"
        "    assert list(pathlib.Path(os.environ['POCL_CACHE_DIR']).rglob('f.so'))\n"
    )
    assert run_probe(write_probe(tmp_path, python="look.py")).symptom.passed


def test_llvmpipe_ending_an_endless_loop_is_no_pass(tmp_path):
    probe = write_probe(
        tmp_path,
        ENDLESS,
        args=OUT,
        global_=1,
        expect={"values": {"out": 1}},
        env={"RUSTICL_ENABLE": "llvmpipe"},
    )
    assert run_probe(probe, VENDORS / "rusticl.icd").symptom.kind is Kind.WRONG_RESULT


def test_oclgrinds_report_can_be_the_symptom(tmp_path):
    source = "kernel void f(global uint *out) { *out = out[100000]; }"
    probe = write_probe(tmp_path, source, args=OUT, global_=1, bad_if="Invalid read")
    assert "Invalid read of size 4" in run_probe(probe, OCLGRIND).symptom.detail


@pytest.mark.parametrize(("cold", "under_load"), [(0.01, 5), (2, 15), (960, 2400)])
def test_a_derived_timeout_leaves_room_for_a_busy_machine(cold, under_load):
    limits = limits_for(load_probe("vector-add"), LimitsSpec(), cold, backtrace=False)
    assert under_load < limits.seconds < 4 * under_load
