"""Every shipped probe passes on a sound driver, and fails on one with the fault that it is for."""

from pathlib import Path

import pytest

from bisector import Kind, load_probe
from bisector.demo import CASES
from bisector.demo.cases import Edit
from bisector.shipped_files import shipped_probes
from tests.helpers import run_probe, teaching_driver

NAMES = list(shipped_probes())
ALWAYS = Edit("Always", "compiler.c", "% 5 < 2", "% 5 < 5")
IDLE = "size[3] = {1, 1, 1}, id[3], mapped = 0;\n    return completed(done);"
MISSING_BUILT_INS = "#define atomic_inc(p)\\n#define atomic_add(p, n)\\n#define rsqrt sqrt\\n"
CLEAR_THE_INPUT = "memset(*(char **)arguments[0], 0, 768 * 4), kernel->entry(arguments"
FAULTS = {
    "vector-add": [CASES["vector-add"].edits[23]],
    "max-alloc": CASES["allocation"].edits.values(),
    "inline-call": [*CASES["miscompile"].edits.values(), ALWAYS],
    "host-ptr": CASES["never-worked"].edits.values(),
    "fp-contract": [Edit("Always", "compiler.c", "int contract = 0;", "int contract = 1;")],
    "device-info": [Edit("Boast", "driver.h", "(16 * MIB)", "(512 * MIB)")],
}


def test_there_are_ten_and_each_says_what_it_catches():
    assert len({load_probe(name).spec.about for name in NAMES} - {None}) == 10


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_passes_on_pocl(name, monkeypatch):
    monkeypatch.setenv("POCL_MEMORY_LIMIT", "1")
    run = run_probe(name)
    assert str(run.symptom) == "pass"
    assert (run.metric is not None) == (name in ("bandwidth", "compile-time"))


@pytest.mark.parametrize("name", FAULTS)
def test_fails_on_a_driver_with_its_fault(tmp_path, name):
    library = teaching_driver(tmp_path / "driver", *FAULTS[name])
    symptom = run_probe(name, library).symptom
    assert symptom.kind is Kind.WRONG_RESULT
    assert name != "device-info" or "must not exceed GLOBAL_MEM_SIZE" in symptom.detail


@pytest.mark.parametrize(
    ("name", "flags"),
    [("barriers", "-Dbarrier=mem_fence"), ("builtins", "-D_cl_exp=_cl_native_exp2")],
)
def test_fails_on_a_pocl_that_miscompiles(name, flags, monkeypatch):
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", flags)
    assert run_probe(name).symptom.kind is Kind.WRONG_RESULT


@pytest.fixture(scope="module")
def idle_driver(tmp_path_factory):
    """It takes groups of any size, builds any source, and reports success without running it."""
    edits = [
        Edit("Idle", "kernel.c", "size[3] = {1, 1, 1}, id[3], mapped = 0;", IDLE),
        Edit("Wide", "kernel.c", "VALUE(size_t, 1)", "VALUE(size_t, 64)"),
        Edit("Lax", "compiler.c", '"#line 1\\n"', f'"{MISSING_BUILT_INS}#line 1\\n"'),
    ]
    return teaching_driver(tmp_path_factory.mktemp("idle") / "driver", *edits)


@pytest.mark.parametrize("name", NAMES)
def test_fails_on_a_driver_that_computes_nothing(idle_driver, name):
    assert run_probe(name, idle_driver).symptom.kind is Kind.WRONG_RESULT


def test_inline_call_fails_where_every_build_drops_its_loads(tmp_path):
    drop = Edit("Drop", "kernel.c", "kernel->entry(arguments", CLEAR_THE_INPUT)
    symptom = run_probe("inline-call", teaching_driver(tmp_path / "driver", drop)).symptom
    assert symptom.detail.startswith("mixed")


def test_max_alloc_finds_a_silent_failure_below_a_refusal(tmp_path):
    refuse = Edit("Refuse", "memory.c", "size > MAX_ALLOCATION", "size > 40 * MIB")
    library = teaching_driver(tmp_path / "driver", *FAULTS["max-alloc"], refuse)
    assert run_probe("max-alloc", library).symptom.message == "never ran"


def test_the_compile_time_moves(tmp_path, teaching):
    slow = Edit("Dawdle", "compiler.c", "int contract", "sleep(1);\n    int contract")
    library = teaching_driver(tmp_path / "driver", slow)
    assert run_probe("compile-time", teaching).metric > 0
    assert run_probe("compile-time", library).metric > 1


@pytest.mark.parametrize(
    ("name", "kind"),
    [("long-name", Kind.CRASH), ("quoted-include", Kind.COMPILE_ERROR), ("local-size", Kind.PASS)],
)
def test_real_faults_as_pocl_3_1_has_them(name, kind):
    assert run_probe(Path("benchmarks/faults", f"{name}.yaml")).symptom.kind is kind
