import ctypes
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bisector import InputError, load_probe
from bisector.kernels.child_call import call_in_child
from bisector.kernels.cl_types import layout_of
from bisector.kernels.includes import with_includes
from bisector.kernels.signature import read_program
from bisector.kernels.source import features_used
from bisector.recipe.probe_writer import write_draft
from tests.helpers import write_probe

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
        (", value: N * 2", "", 7, "a scalar needs a `value`"),
        ("value: N * 2", "value: 1, count: 2", 7, "a scalar takes no `count`"),
        ("int, value: N * 2", "int4, value: [1, 2]", 7, "or 4 for each element"),
        ("int, value: N * 2", "float, value: 1 / 3", 7, "is not a number"),
        ("count: N", "count: N - 4", 6, "each above 0"),
        ("role: out", "flags: readonly", 6, "did you mean `read-only`"),
        ("role: out", "range: [9, 1]", 6, "the lower one first"),
        ("role: out", "value: 1, range: [1, 9]", 6, "`value` already gives the contents"),
        ("role: out", "within: n", 6, "must name a buffer"),
        ("role: out", "within: n, fill: index", 6, "the contents are those of `n`"),
        ("scalar: int, value: N * 2", "buffer: int, count: N, within: out, offset: 4", 7, "ends"),
        ("buffer: int, count: N", "image: float3, size: N", 6, "1, 2 or 4 lanes"),
        ("buffer: int, count: N", "image: double, size: N", 6, "64-bit"),
        ("buffer: int, count: N", "image: int, size: N, shape: array", 6, "two or three"),
        ("  n: {scalar: int, value: N * 2}\n", "", 5, "f also takes n"),
        ("global: N\n", "", 4, "`global` is missing"),
        ("[4, 2 Ki]", "[]", 4, "from 1 to 1000 cases"),
        ("version: 1", "local: [2, 2]", 1, "as many sizes as `global`"),
        ("version: 1", "offset: [2, 2]", 1, "as many offsets as `global`"),
        ("version: 1", "measure: size", 1, "name it with `compile-for`"),
        ("version: 1", "expect: {good: true, options: -w}", 1, "`good` excludes"),
    ],
)
def test_errors_give_file_line_and_cure(tmp_path, old, new, line, words):
    with pytest.raises(InputError) as error:
        load(tmp_path, PROBE.replace(old, new))
    assert f"p.yaml:{line}: " in str(error.value)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"1 2 3", "write it with numpy.save"),
        (b"", "write it with numpy.save"),
        (np.array(["1", "2"]), "plain integers or floats"),
        (np.ones(2), "holds floats, and the type is an integer"),
        (np.arange(3), "a whole number of elements"),
    ],
)
def test_a_data_file_must_fit_its_argument(tmp_path, content, words):
    if isinstance(content, bytes):
        (tmp_path / "n.npy").write_bytes(content)
    else:
        np.save(tmp_path / "n.npy", content)
    with pytest.raises(InputError, match=rf"p\.yaml:7: args\.n: .*{words}"):
        load(tmp_path, PROBE.replace("int, value: N * 2", "int2, file: n.npy"))


def test_a_float_may_be_worked_out_from_the_sweep(tmp_path):
    cases = load(tmp_path, PROBE.replace("scalar: int", "scalar: float")).plan["cases"]
    assert [case["args"][0]["values"] for case in cases] == [[8.0], [4096.0]]


ONE = "kernel void f(global int *x) {}"
ARGS = {"global": 1, "args": {"x": {"buffer": "int", "count": 1}}}


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("int f(;", {}, r"k\.cl has no kernel \(k\.cl:1: "),
        (ONE, {"entry": "g"}, "has f; name the kernel"),
        (f"{ONE} kernel void g() {{}}", ARGS, "has f, g; name the kernel"),
        (ONE, {"entry": "hidden", **ARGS}, "nothing is an output"),
        (ONE, {"expect": {"values": {"x": 1}}}, "expected values need `args`"),
        ("struct s; kernel void f(global struct s *x) {}", {}, "takes a `.*struct s`, which"),
    ],
)
def test_a_kernel_that_cannot_be_launched(tmp_path, source, keys, message):
    with pytest.raises(InputError, match=message):
        load_probe(write_probe(tmp_path, source, **keys))


def test_a_kernel_that_the_compiler_does_not_see_takes_its_arguments_as_listed(tmp_path):
    (tmp_path / "k.spv").write_bytes(spirv := b'\3\2\x23\7\n#include "k.cl"\n')
    probe = load(tmp_path, PROBE.replace("k.cl", "k.spv\nentry: f"))
    assert [each["name"] for each in probe.plan["cases"][0]["args"]] == ["out", "n"]
    assert with_includes(tmp_path / "k.spv") == spirv


def test_a_kernel_that_an_undefined_macro_hides_is_left_to_the_driver(tmp_path):
    plan = load_probe(write_probe(tmp_path, "KERNEL void f(global int *x) {}")).plan
    assert (plan["cases"], "KERNEL" in plan["unreadable"]) == ([], True)


def test_further_programs_are_part_of_the_key(tmp_path):
    (tmp_path / "more.h").write_text(ONE)
    (tmp_path / "more.cl").write_text('#include "more.h"\n')
    probe = load_probe(write_probe(tmp_path, ONE, programs={"more.cl": "-DA"}))
    assert probe.plan["programs"] == [[str(tmp_path / "more.cl"), "-DA"]]
    assert {tmp_path / "more.cl", tmp_path / "more.h"} <= set(probe.files)


def test_arguments_are_made_up_for_rarer_types(tmp_path):
    source = """
        typedef struct { float3 points[5000]; } large;
        typedef struct { union { int i; float f; }; global int *next; short last; } linked;
        kernel void f(volatile global atomic_uint *counter, global large *big, global linked *list,
                      image2d_array_t layers, image1d_buffer_t row) {}
    """
    probe = load_probe(write_probe(tmp_path, source, options="-cl-std=CL2.0 -DNOTE=it's"))
    counter, big, linked, layers, row = probe.plan["cases"][0]["args"]
    assert (counter["type"], counter["role"]) == ("uint", "inout")
    assert [(m["format"], m["lanes"]) for m in big["layout"]["members"]] == [("u1", 80_000)]
    assert [(m["format"], m["offset"]) for m in linked["layout"]["members"]] == [
        ("i4", 0),
        ("i2", 16),
    ]
    assert (layers["shape"], len(layers["size"])) == ("array", 3)
    assert (row["shape"], len(row["size"])) == ("buffer", 1)


def test_a_draft_loads_and_does_not_replace_the_users_own(tmp_path):
    (kernel := tmp_path / "k.cl").write_text(ONE)
    (launch,) = load_probe(kernel).plan["cases"]
    write_draft(kernel, launch)
    assert load_probe(tmp_path / "k.probe.yaml").plan["cases"] == [launch]
    (tmp_path / "k.probe.yaml").write_text("half finished")
    assert "Finish the probe file" in write_draft(kernel, launch)
    assert (tmp_path / "k.probe.yaml").read_text() == "half finished"
    assert "kernel: k.cl" in write_draft(tmp_path / "gone/k.cl", launch)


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


def test_a_piglit_test_with_an_image_and_a_source_file_of_its_own(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void f(image2d_t in, sampler_t s, global int *none) {}")
    (tmp_path / "a.program_test").write_text(
        "[config]\nprogram_source_file: k.cl\nkernel_name: f\n[test]\nexpect_test_fail: true\n"
        "[test]\nglobal_offset: 5 0 0\narg_in: 0 image uchar4 repeat 1 2 image_type 2d \\\n"
        " image_width 2 image_height 1 image_channel_order RGBA \\\n"
        " image_channel_data_type UNSIGNED_INT8\narg_in: 2 buffer int[4] NULL\n"
        "arg_in: 1 sampler normalized_coords 1 addressing_mode CLAMP_TO_EDGE filter_mode LINEAR\n"
    )
    probe = load_probe(tmp_path / "a.program_test")
    assert {tmp_path / "k.cl", tmp_path / "a.program_test"} <= set(probe.files)
    (launch,) = probe.plan["cases"]
    image, sampler, null = launch["args"]
    assert (launch["label"], launch["offset"]) == ("test 2, f", [5])
    assert (image["size"], image["format"]) == ([2, 1], ["rgba", "unsigned-int8"])
    assert image["values"] == [1, 2] * 4
    assert sampler["flags"] == ["clamp-to-edge", "linear", "normalized"]
    assert (null["kind"], null["type"], null["values"]) == ("scalar", "ulong", [0])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("expect_build_fail: true", "4: only piglit can judge"),
        ("dimensions 1", "4: a piglit header has `key: value` lines"),
        ("[test]\nname: none", "5: .* for each argument of `f`"),
        ("[test]\narg_in: int 1", "5: .*it has no number"),
        ("[test]\narg_in: 0 buffer [2]", "5: .*it has no type"),
    ],
)
def test_a_piglit_header_that_cannot_be_followed(tmp_path, lines, message):
    (tmp_path / "k.cl").write_text(f"/*!\n[config]\nkernel_name: f\n{lines}\n!*/\n{ONE}")
    with pytest.raises(InputError, match=rf"k\.cl:{message}"):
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
