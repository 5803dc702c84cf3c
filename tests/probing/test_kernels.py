import numpy as np
import pytest

import bisector
from bisector import Kind
from tests.helpers import OCLGRIND, POCL, run_probe, write_probe

OUT = {"out": {"buffer": "int", "count": 8, "role": "out"}}


def kernel(body, parameters="global int *out"):
    return f"kernel void f({parameters}) {{ int i = get_global_id(0); {body} }}"


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ("out[i] = i;", Kind.PASS, ""),
        ("out[i] = i + (i == 5);", Kind.WRONG_RESULT, "wrong value"),
        ("", Kind.WRONG_RESULT, "never ran"),
        ("if (i < 4) out[i] = i;", Kind.WRONG_RESULT, "partly ran"),
        ("out[i] = i; out[8] = 0;", Kind.WRONG_RESULT, "wrote outside"),
        ("out[i] = i; out[-1] = 0;", Kind.WRONG_RESULT, "wrote outside"),
        ("out[i] = j;", Kind.COMPILE_ERROR, "error: use of undeclared identifier 'j'"),
    ],
)
def test_the_ways_a_kernel_goes_wrong(tmp_path, teaching, body, kind, message):
    expect = {"values": {"out": list(range(8))}}
    probe = write_probe(tmp_path, kernel(body), args=OUT, global_=8, expect=expect)
    symptom = run_probe(probe, POCL if kind is Kind.COMPILE_ERROR else teaching).symptom
    assert (symptom.kind, symptom.message) == (kind, message)


def test_every_kind_of_argument(tmp_path):
    (tmp_path / "pair.h").write_text("#pragma once\ntypedef struct { char a; float3 b; } pair;\n")
    source = '#include "pair.h"\n#include "pair.h"\n' + kernel(
        "tmp[i] = raw[i] + k.y + one.a; barrier(CLK_LOCAL_MEM_FENCE);"
        "out[i].a = pairs[i].a; out[i].b = pairs[i].b * (float)tmp[3 - i] + table[i];"
        "write_imagef(copy, (int2)(i, 0), read_imagef(picture, near, (int2)(i + 9, 1)));",
        "global const pair *pairs, global pair *out, constant float *table, global uchar *raw,"
        "int2 k, pair one, local int *tmp, read_only image2d_t picture, sampler_t near,"
        "write_only image2d_t copy",
    )
    np.save(tmp_path / "table.npy", np.float32([1, 2, 3, 4]))
    (tmp_path / "raw.bin").write_bytes(bytes([5, 6, 7, 8]))
    (tmp_path / "reference.py").write_text(
        "def expected(pairs, picture):\n"
        "    b = pairs['b'] * [[31], [30], [29], [28]] + [[1], [2], [3], [4]]\n"
        "    return {'out': {'a': pairs['a'], 'b': b}, 'copy': [picture[1, 3]] * 4}\n"
    )
    args = {
        "pairs": {"buffer": "pair", "count": 4, "range": [1, 9]},
        "out": {"buffer": "pair", "count": 4, "role": "out", "flags": "use-host-ptr", "align": 16},
        "table": {"buffer": "float", "file": "table.npy", "flags": "read-only"},
        "raw": {"buffer": "uchar", "file": "raw.bin"},
        "k": {"scalar": "int2", "value": [10, 20]},
        "one": {"scalar": "pair", "value": [3, 0, 0, 0]},
        "tmp": {"local": "int", "count": 4},
        "picture": {"image": "float4", "size": [4, 2]},
        "near": {"sampler": ["clamp-to-edge", "nearest"]},
        "copy": {"image": "float4", "size": [4, 1], "role": "out"},
    }
    keys = {"args": args, "global_": 4, "local": 4, "expect": {"numpy": "reference.py"}}
    keys |= {"structs": {"pair": {"a": "char", "b": "float3"}}, "compare": {"ulps": 2}}
    assert str(run_probe(write_probe(tmp_path, source, **keys)).symptom) == "pass"
    wrong = run_probe(write_probe(tmp_path, source.replace("k.y", "k.x"), **keys)).symptom
    assert wrong.detail.startswith("out.b: 12 of 12 elements differ")


def test_a_sweep_names_the_case_that_fails(tmp_path, teaching):
    np.save(tmp_path / "ones.npy", np.ones(8, "i8"))
    keys = {"sweep": {"N": [1, 2]}, "options": "-DN=$N", "expect": {"files": {"out": "ones.npy"}}}
    probe = write_probe(tmp_path, kernel("out[i] = N;"), args=OUT, global_=8, **keys)
    assert run_probe(probe, teaching).symptom.detail.startswith("out (N=2): 8 of 8")


@pytest.mark.parametrize(("text", "passes"), [("id 1\nid 0\n", True), ("id 0\n", False)])
def test_printf_is_compared(tmp_path, text, passes):
    source = kernel('printf("id %d\\n", i);', "void")
    probe = write_probe(tmp_path, source, args={}, global_=2, expect={"printf": text})
    assert run_probe(probe, OCLGRIND).symptom.passed == passes


@pytest.mark.slow
def test_other_options_or_another_driver_can_be_the_reference(tmp_path, teaching):
    bare = tmp_path / "bare.cl"
    bare.write_text("#ifndef N\n#define N 0\n#endif\n" + kernel("out[i] = N;"))
    assert run_probe(bare, teaching).symptom.passed
    assert run_probe(bare, teaching, against=str(POCL)).symptom.passed
    assert run_probe(bare, teaching, against="-DN=1").symptom.kind is Kind.WRONG_RESULT
    assert run_probe(bare, teaching, against="-DN=}").symptom.kind is Kind.CANNOT_TELL
    source = "#ifdef __clang__\n#define N 1\n#else\n#define N 2\n#endif\n" + kernel("out[i] = N;")
    probe = write_probe(tmp_path, source, args=OUT, global_=8, expect={"driver": OCLGRIND})
    assert "is 2, expected 1" in run_probe(probe, teaching).symptom.detail


@pytest.mark.parametrize(
    "keys",
    [
        {"source": kernel("", "global double *out")},
        {"source": kernel(""), "needs": "cl_khr_fp16"},
        {"source": kernel(""), "args": OUT, "global_": 8, "local": 8},
        {"source": kernel(""), "args": {"out": {"buffer": "int", "count": "1 Gi"}}, "global_": 8},
    ],
)
def test_what_the_device_lacks_is_no_verdict(tmp_path, teaching, keys):
    assert run_probe(write_probe(tmp_path, **keys), teaching).symptom.kind is Kind.CANNOT_TELL


@pytest.mark.parametrize(
    ("body", "kind", "code"),
    [
        ("pass", Kind.PASS, None),
        ("assert 1 == 2", Kind.WRONG_RESULT, None),
        ("return False", Kind.WRONG_RESULT, None),
        ("cl.Buffer(context, 0, 1 << 40)", Kind.API_ERROR, "CL_INVALID_BUFFER_SIZE"),
        ("cl.Program(context, '}').build()", Kind.COMPILE_ERROR, "CL_BUILD_PROGRAM_FAILURE"),
        ("os.abort()", Kind.CRASH, "SIGABRT"),
        ("os._exit(0)", Kind.CRASH, None),
        ("raise MemoryError", Kind.OUT_OF_MEMORY, None),
        ("misspelt", Kind.CANNOT_TELL, None),
    ],
)
def test_python_probes(tmp_path, teaching, body, kind, code):
    text = f"import os, pyopencl as cl\ndef probe(context, queue):\n    {body}\n"
    (tmp_path / "mine.py").write_text(text)
    symptom = run_probe(write_probe(tmp_path, python="mine.py"), teaching).symptom
    assert (symptom.kind, symptom.code) == (kind, code)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def other(): return 0", "defines no function expected"),
        ("def expected(): return [0, 0]", "does not give the 8 numbers of out"),
    ],
)
def test_a_faulty_reference_blames_no_driver(tmp_path, teaching, text, words):
    (tmp_path / "mine.py").write_text(text)
    keys = {"args": OUT, "global_": 8, "expect": {"numpy": "mine.py"}}
    symptom = run_probe(write_probe(tmp_path, kernel("out[i] = 0;"), **keys), teaching).symptom
    assert (symptom.kind, words in symptom.detail) == (Kind.CANNOT_TELL, True)


def test_an_output_that_is_never_written_fails_with_nothing_to_compare_with(tmp_path, teaching):
    symptom = run_probe(write_probe(tmp_path, kernel(""), args=OUT, global_=8), teaching).symptom
    assert (symptom.kind, symptom.message) == (Kind.WRONG_RESULT, "never ran")


def test_without_roles_what_the_kernel_may_write_is_compared(tmp_path, teaching):
    args = {"out": {"buffer": "int", "count": 8}}
    source = "#ifndef N\n#define N 0\n#endif\n" + kernel("out[i] = N;")
    probe = write_probe(tmp_path, source, args=args, global_=8)
    assert run_probe(probe, teaching, against="-DN=1").symptom.kind is Kind.WRONG_RESULT


@pytest.mark.slow
def test_a_bare_file_with_macros_and_a_kernel_that_is_left_out(tmp_path):
    (bare := tmp_path / "bare.cl").write_text(
        "#define KERNEL __kernel\nKERNEL void f(global int *out) { out[get_global_id(0)] = N; }\n"
        "#if 0\n#endif\n#ifdef WIDE\nkernel void g(global half *out) {}\n#endif\n"
    )
    probe = write_probe(tmp_path, kernel=bare.name, options="-DN=0", global_="2 Mi")
    assert run_probe(probe, against="-DN=1").symptom.detail.startswith("out (f): 2097152")


def test_a_compile_only_probe_sweeps_its_options(tmp_path, teaching):
    keys = {"compile_only": True, "options": "-DN=$N", "sweep": {"N": [1, "4 Ki"]}}
    probe = write_probe(tmp_path, "#if N == 4096\n#error too large\n#endif\n", **keys)
    assert "too large" in run_probe(probe, teaching).symptom.detail


def test_with_use_each_files_paths_are_its_own(tmp_path, teaching):
    (tmp_path / "add.py").write_text("def expected(a, b): return a - b")
    probe = write_probe(tmp_path, use="vector-add", expect={"numpy": "add.py"})
    assert run_probe(probe, teaching).symptom.kind is Kind.WRONG_RESULT


def test_a_kernel_is_read_with_the_devices_own_macros(tmp_path, teaching):
    (bare := tmp_path / "bare.cl").write_text(
        "#if defined cl_khr_fp64 || __OPENCL_VERSION__ > 120\n#define real double\n#else\n"
        "#define real float\n#endif\nkernel void f(global real *x) { x[get_global_id(0)] = N; }"
    )
    probe = bisector.load_probe(bare, {"options": "-DN=0"})
    assert probe.plan["cases"][0]["args"][0]["type"] == "double"
    run = run_probe(probe, teaching, against="-DN=1")
    assert probe.changes_for(run.about)["cases"][0]["args"][0]["type"] == "float"
    assert run.wrong["size"] == probe.plan["cases"][0]["args"][0]["count"]
    assert "is 0.0, expected 1.0" in run.symptom.detail


def test_a_piglit_header_is_read_as_piglit_reads_it(tmp_path):
    test = "[test]\nglobal_size: 4 1 1\n{}arg_out: 0 buffer int[1] {}\n"
    (file := tmp_path / "t.cl").write_text(
        "/*!\n[config]\nkernel_name: f\nclc_version_max: 11\n"
        + test.format("", 111)
        + test.format("local_size: NULL\n", 110).replace("110\n", "110 tolerance 4\n")
        + "!*/\nkernel void f(global int *x) { *x = get_local_size(0) + CL_VERSION_1_1; }"
    )
    probe = bisector.load_probe(file)
    assert [case["local"] for case in probe.plan["cases"]] == [[1], None]
    run = run_probe(probe, OCLGRIND)
    assert (run.symptom.passed, probe.changes_for(run.about)["option sets"]) == (
        True,
        ["-cl-std=CL1.1"],
    )


def test_opencl_c_3_1_is_understood(tmp_path):
    (file := tmp_path / "k.cl").write_text("kernel void f(global int *x) { *x = 1; }")
    assert bisector.load_probe(file, {"options": "-cl-std=CL3.1"}).plan["cases"][0]["entry"] == "f"


def test_the_advice_names_the_switch_that_turns_the_includes_on(tmp_path):
    (tmp_path / "base.h").write_text("typedef uint word;\n")
    source = '#ifdef FILES\n#include "base.h"\n#endif\nkernel void k(global word *x) { x[0] = 1; }'
    assert "Pass --options '-DFILES'" in run_probe(write_probe(tmp_path, source)).symptom.detail
