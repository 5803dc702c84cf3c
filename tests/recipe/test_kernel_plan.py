import ctypes
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisector import InputError, load_probe
from bisector.kernels.child_call import call_in_child
from bisector.kernels.cl_types import layout_of
from bisector.kernels.signature import read_program
from bisector.kernels.source import features_used

PROBE = """\
version: 1
kernel: k.cl
global: N
sweep: {N: [4, 2 Ki]}
args:
  out: {buffer: int, count: N, role: out}
  n: {scalar: int, value: N * 2}
"""


def read_kernels(source):
    return read_program(Path("/kernel.cl"), source).kernels


def load(tmp_path, text):
    (tmp_path / "k.cl").write_text("kernel void f(int n, global int *out) {}")
    (tmp_path / "p.yaml").write_text(text)
    return load_probe(tmp_path / "p.yaml")


def test_sweeps_are_worked_out_and_arguments_go_by_name(tmp_path):
    small, large = load(tmp_path, PROBE).plan["cases"]
    assert (small["global"], large["global"]) == ([4], [2048])
    assert [(a["name"], a["count"], a.get("values")) for a in large["args"]] == [
        ("n", 1, [4096]),
        ("out", 2048, None),
    ]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("buffer: int", "buffer: flaot", 6, "did you mean `float`"),
        ("count: N", "count: M", 6, "not a whole number"),
        ("count: N, ", "", 6, "`count` is missing"),
        ("  out:", "  output:", 6, "did you mean `out`"),
        ("N * 2", "3000000000", 7, "does not fit"),
        ("N * 2", "1.5", 7, "not a whole number"),
        ("k.cl", "other.cl", 2, "there is no file"),
        ("role: out", "role: out, value: 1", 6, "poison"),
        ("role: out", "role: out, align: 4", 6, "use-host-ptr"),
        ("kernel: k.cl", "kernel: ''", 2, "`kernel` is empty"),
        ("version: 1", "version: 7", 1, "upgrade"),
        ("N * 2}", "1}\nexpect: {values: {out: [1, 2, 3]}}", 8, "3 elements are given"),
        ("N * 2}", "1}\nexpect: {values: {n: 1}}", 8, "no such output"),
    ],
)
def test_errors_give_file_line_and_cure(tmp_path, old, new, line, words):
    with pytest.raises(InputError) as error:
        load(tmp_path, PROBE.replace(old, new))
    assert f"p.yaml:{line}: " in str(error.value)
    assert words in str(error.value)


def test_structs_are_padded_as_on_a_device():
    layout = layout_of("s", {"s": {"a": "char", "b": "float3", "c": "short[3]"}})
    assert [(m.offset, m.lanes) for m in layout.members] == [(0, 1), (16, 3), (32, 3)]
    assert layout.size == 48


def test_signatures_as_people_write_them():
    kernels = read_kernels(b"""
        // kernel void commented(int a) {}
        #if 0
        kernel void dead(int a) {}
        #endif
        #define REAL float4
        typedef unsigned int count_t;
        __kernel __attribute__((reqd_work_group_size(8, 2, 1)))
        void f(__global const REAL * restrict in, /* where to */ global unsigned char* const out,
               __local int scratch[], count_t n) {}
    """)
    assert list(kernels) == ["f"]
    assert kernels["f"].group == (8, 2, 1)
    assert [(p.name, p.type, p.pointer, p.local, p.read_only) for p in kernels["f"].parameters] == [
        ("in", "float4", True, False, True),
        ("out", "uchar", True, False, False),
        ("scratch", "int", True, True, False),
        ("n", "uint", False, False, False),
    ]


def test_only_unconditional_use_needs_a_feature():
    assert features_used("#ifdef cl_khr_fp64\ndouble x;\n#endif\n// double") == []
    assert features_used("kernel void f(global double2 *x) {}") == ["cl_khr_fp64"]


def test_a_kernel_is_found_after_very_many_errors():
    source = "void g() {" + "".join(f"A{n} = 1;" for n in range(500)) + "} kernel void f() {}"
    program = read_program(Path("/k.cl"), source.encode())
    assert (list(program.kernels), len(program.undefined)) == (["f"], 100)


def test_a_kernel_that_crashes_the_compiler_does_not_crash_the_harness():
    source = "kernel void f(global int *x) { *x = " + "!" * 200_000 + "1; }"
    program = read_program(Path("/k.cl"), source.encode())
    assert program.first_error == "the compiler cannot read it"


def test_native_code_that_does_not_return_is_stopped():
    assert call_in_child(lambda: ctypes.CDLL(None).sleep(60), seconds=1) is None


def test_a_compiler_reads_what_patterns_cannot(tmp_path):
    (tmp_path / "types.h").write_text(
        "typedef struct __attribute__((packed)) { char a; float b[2]; union { int i; } u; } item;"
    )
    (tmp_path / "k.cl").write_text(
        '#include "types.h"\n#define ID(d) get_global_id(d)\nint row(void) { return ID(1); }\n'
        "#define MAKE(name) void kernel name(global item *p, image2d_t in, sampler_t s, REAL x)"
        " { p[row()].a = read_imageui(in, s, (int2)0).x; }\nMAKE(made)\n"
        "kernel void flat(global int *x) { x[get_global_id(0)] = 1; }"
    )
    made, flat = load_probe(tmp_path / "k.cl", {"options": "-D REAL=float2"}).plan["cases"]
    assert (made["entry"], made["global"], flat["global"]) == ("made", [64, 64], [1024])
    assert [each.get("type") for each in made["args"]] == ["item", "uint4", None, "float2"]
    layout = made["args"][0]["layout"]
    members = [(each["name"], each["offset"], each["lanes"]) for each in layout["members"]]
    assert (layout["size"], members) == (13, [("a", 0, 1), ("b", 1, 2), ("u.i", 9, 1)])


@pytest.mark.parametrize("sizes", ["32,10", "32x10", "32, 10", "0x20 x 10"])
def test_flags_give_the_sizes(tmp_path, sizes):
    (tmp_path / "k.cl").write_text("kernel void f(global int *x) {}")
    (launch,) = load_probe(tmp_path / "k.cl", {"global": sizes, "local": "8,2"}).plan["cases"]
    assert (launch["global"], launch["local"]) == ([32, 10], [8, 2])


def test_a_piglit_header_gives_the_launches(tmp_path):
    text = (
        "/*!\n[config]\nkernel_name: f\nglobal_size: 2 0 0 # two\nbuild_options: -DA\n[test]\n"
        "arg_in: 0 buffer int[2] 0xffffffff \\\n 010\narg_out: 0 buffer int[2] repeat 3\n"
        "arg_out: 1 buffer float[1] 1.5 tolerance 2 ulp\narg_in: 2 buffer int[4] NULL\n!*/\n"
        "kernel void f(global int *a, global float *b, local int *c) {}"
    )
    (tmp_path / "k.cl").write_text(text)
    (launch,) = load_probe(tmp_path / "k.cl").plan["cases"]
    a, b, c = launch["args"]
    assert (launch["global"], launch["options"], c["kind"]) == ([2], "-DA -cl-std=CL1.2", "local")
    assert (a["role"], a["values"], a["expected"]["values"]) == ("inout", [-1, 8], [3, 3])
    assert (b["role"], b["compare"]["ulps"]) == ("out", 2.5)
    (tmp_path / "k.cl").write_text(text.replace("1.5", "1.5 2"))
    with pytest.raises(InputError, match=r"k\.cl:10: .*has 2 values, and needs 1"):
        load_probe(tmp_path / "k.cl")


@pytest.mark.parametrize("order", [1, -1])
def test_a_piglit_output_keeps_its_tolerance_when_it_is_also_an_input(tmp_path, order):
    lines = ["arg_in: 0 buffer float[1] 1\n", "arg_out: 0 buffer float[1] 2 tolerance 3 ulp\n"]
    (tmp_path / "k.cl").write_text(
        f"/*!\n[config]\nkernel_name: f\n[test]\n{''.join(lines[::order])}!*/\n"
        "kernel void f(global float *a) {}"
    )
    (a,) = load_probe(tmp_path / "k.cl").plan["cases"][0]["args"]
    assert (a["values"], a["expected"]["values"], a["compare"]["ulps"]) == ([1], [2], 3.5)


def test_a_unit_belongs_to_its_number(tmp_path):
    plan = load(tmp_path, PROBE.replace("global: N", "global: 1 Mi / 4 Ki")).plan
    assert plan["cases"][0]["global"] == [256]


def test_a_dead_block_does_not_hide_a_feature():
    assert features_used("#if 0\nhalf h;\n#endif\ndouble x;") == ["cl_khr_fp64"]


WORDS = ["kernel void f(", "global ", "const ", "float4", "*", " x", ",", ")", "{", "}", "/*", "*/"]
WORDS += [
    "#define A ",
    "#if 0\n",
    "#endif\n",
    "\n",
    '"',
    "[",
    "]",
    "typedef ",
    ";",
    "__attribute__((",
]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=30).map("".join))
def test_no_text_trips_the_signature_reader_or_changes_a_kernel_before_it(noise):
    first = "kernel void first(global const float *a, int n) { }\n"
    found = read_kernels((first + noise).encode(errors="replace"))["first"].parameters
    assert [(each.name, each.pointer) for each in found] == [("a", True), ("n", False)]
