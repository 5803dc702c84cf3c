"""What the specification allows, by function, precision, profile, option and device."""

import numpy as np
import pytest

from bisector.comparing.allowance import allowance
from bisector.comparing.distance import Distance, distance
from bisector.comparing.element_types import float_type_of
from bisector.kernels.signature import read_program
from bisector.model import DeviceFacts

FULL = DeviceFacts(macros={"cl_khr_fp64": 1})
EMBEDDED = DeviceFacts(macros={"__EMBEDDED_PROFILE__": 1, "cl_khr_fp64": 1})
EXACT = "-cl-fp32-correctly-rounded-divide-sqrt"


def judged(folder, kind, expression, difference, options="", device=FULL):
    path = folder / "k.cl"
    path.write_text(
        f"typedef {kind} real; real native_own(real x) {{ return x; }}\n"
        f"kernel void f(global real *x) {{ *x = {expression}; }}"
    )
    kernel = read_program(path, path.read_bytes(), options).kernels["f"]
    return allowance(path, kernel, options, difference, [device, FULL])


@pytest.mark.parametrize(
    ("kind", "expression", "off_by", "allowed", "reason"),
    [
        ("float", "native_sin(*x)", 0.5, "possibly", "native_sin is up to the driver"),
        ("float", "lgamma(*x)", 0.5, "possibly", "lgamma is up to the driver"),
        ("float", "native_own(*x)", 0.5, "no", "must be rounded correctly"),
        ("float", "sqrt(*x)", 1e-7, "likely", "sqrt may be 3 ULP off"),
        ("float", "sqrt(*x)", 0.01, "no", "only a far smaller error"),
        ("double", "sqrt(*x) / x[1]", 2e-16, "no", "must be rounded correctly"),
        ("double", "sin(*x)", 1e-7, "no", "only a far smaller error"),
        ("float", "*x * x[1]", 1e-7, "no", "must be rounded correctly"),
        ("float", "*x * x[1] + 1", 1e-7, "likely", "rounded as one"),
        ("float", "*x + get_global_id(0) / 2", 1e-7, "no", "must be rounded correctly"),
        ("float4", "normalize(*x)", 3e-7, "likely", "normalize may be 6 ULP off"),
        ("float4", "cross(*x, x[1]) + dot(*x, *x)", 3e-7, "likely", "its largest product"),
        ("float", "half_sin(*x)", 5e-4, "likely", "half_sin may be 8192 ULP off"),
        ("float", "mad(*x, x[1], x[2])", 1e-7, "likely", "mad may round once or twice"),
        ("float", "degrees(*x)", 1e-7, "likely", "degrees may be 2 ULP off"),
        ("float", "mix(*x, x[1], x[2])", 9e-4, "likely", "mix may be off by 0.001"),
        ("float", "smoothstep(*x, x[1], x[2])", 0.01, "no", "smoothstep may be off by 1e-05"),
        (
            "float",
            "work_group_reduce_add(*x)",
            1e-7,
            "unknown",
            "no bound for work_group_reduce_add",
        ),
        (
            "float",
            "x[1]; x[2] = amd_median3(*x, 1, 2)",
            1e-7,
            "unknown",
            "no bound for amd_median3",
        ),
        ("int4", "convert_int4(sin(convert_float4(*x)))", 1e-6, "likely", "sin may be 4 ULP off"),
        ("int4", "*x * 3 / 2", 1e-6, "no", "integers alone"),
    ],
)
def test_by_function_and_precision(tmp_path, kind, expression, off_by, allowed, reason):
    found = judged(tmp_path, kind, expression, Distance(off_by, 2, gap=off_by), "-cl-std=CL2.0")
    assert (found.allowed, reason in str(found)) == (allowed, True), str(found)


def test_by_option_and_profile(tmp_path):
    one_ulp = Distance(1e-7, 1, gap=1e-7)
    assert judged(tmp_path, "float", "sqrt(*x) / x[1]", one_ulp, EXACT).allowed == "no"
    far = Distance(0.5, 1e6, gap=1)
    assert judged(tmp_path, "float4", "length(*x)", far).allowed == "no"
    assert judged(tmp_path, "float4", "length(*x)", far, device=EMBEDDED).allowed == "possibly"
    assert judged(tmp_path, "float", "mad(*x, *x, *x)", far, device=EMBEDDED).allowed == "possibly"


def test_flushed_denormals_go_by_the_devices_flags(tmp_path):
    flushed = distance(np.array([0, 1], "f4"), np.array([1e-40, 1], "f4"))
    assert judged(tmp_path, "float", "sin(*x)", flushed).allowed == "no"
    flushing = DeviceFacts(denormals=("double",))
    assert judged(tmp_path, "float", "*x * 2", flushed, device=flushing).allowed == "likely"
    assert judged(tmp_path, "float", "*x * 2", flushed, "-cl-denorms-are-zero").allowed == "likely"


def test_the_sign_of_a_zero_may_differ_only_where_an_option_says_so(tmp_path):
    signs = distance(np.float32([-0.0, 1]), np.float32([0, 1]))
    assert judged(tmp_path, "float", "*x * 2", signs).allowed == "no"
    assert judged(tmp_path, "float", "*x * 2", signs, "-cl-no-signed-zeros").allowed == "likely"


@pytest.mark.parametrize(
    ("dtype", "got", "allowed", "reason"),
    [
        ("u1", 101, "likely", "off by one"),
        ("u1", 102, "no", "more than a rounding"),
        ("i4", 101, "no", "more than a rounding"),
    ],
)
def test_a_rounding_explains_only_a_pixel_that_is_off_by_one(tmp_path, dtype, got, allowed, reason):
    apart = distance(np.array([got, 7], dtype), np.array([100, 7], dtype))
    found = judged(tmp_path, "int", "255 * sin((float)*x)", apart)
    assert (found.allowed, reason in str(found)) == (allowed, True), str(found)


NOISE = np.random.default_rng(0).random(4096)


@pytest.mark.parametrize(
    ("values", "name"),
    [
        (NOISE.astype("f4"), "float"),
        (NOISE, "double"),
        ((256 * NOISE).astype("u1"), None),
        ((60 + 8 * NOISE).astype("u1"), None),
        (np.arange(4096, dtype="i4"), None),
        (np.zeros(16), None),
        (np.ones(3, "u1"), None),
    ],
    ids=["floats", "doubles", "noise", "dark pixels", "integers", "zeros", "odd size"],
)
def test_floats_that_are_passed_as_bytes_are_told_from_pixels(values, name):
    assert float_type_of(values.view("u1")) == name
