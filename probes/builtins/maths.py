"""Hold maths functions to the full profile's bounds, against NumPy in double precision."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

from bisector.comparing.numbers import Mismatch, Tolerance, compare
from bisector.probing.worker.kit import Kit

COUNT = 1024
# Expression: reference, bound in ULPs, and the range of x. y is always from 0.5 to 8. No result
# is a denormal, which a device may flush to zero.
FUNCTIONS: dict[str, tuple[Callable[..., Any], float, tuple[float, float]]] = {
    "sin(x)": (np.sin, 4, (-100, 100)),
    "cos(x)": (np.cos, 4, (-100, 100)),
    "tan(x)": (np.tan, 5, (-10, 10)),
    "asin(x)": (np.arcsin, 4, (-1, 1)),
    "acos(x)": (np.arccos, 4, (-1, 1)),
    "atan(x)": (np.arctan, 5, (-100, 100)),
    "atan2(x, y)": (np.arctan2, 6, (-100, 100)),
    "sinh(x)": (np.sinh, 4, (-20, 20)),
    "cosh(x)": (np.cosh, 4, (-20, 20)),
    "tanh(x)": (np.tanh, 5, (-5, 5)),
    "exp(x)": (np.exp, 3, (-80, 80)),
    "exp2(x)": (np.exp2, 3, (-100, 100)),
    "expm1(x)": (np.expm1, 3, (-2, 2)),
    "log(x)": (np.log, 3, (0.01, 100)),
    "log2(x)": (np.log2, 3, (0.01, 100)),
    "log10(x)": (np.log10, 3, (0.01, 100)),
    "log1p(x)": (np.log1p, 2, (-0.9, 10)),
    "pow(x, y)": (np.power, 16, (0.01, 100)),
    "sqrt(x)": (np.sqrt, 3, (0, 1e6)),
    "rsqrt(x)": (lambda x: 1 / np.sqrt(x), 2, (0.01, 1e6)),
    "cbrt(x)": (np.cbrt, 2, (-1e6, 1e6)),
    "hypot(x, y)": (np.hypot, 4, (-100, 100)),
    "erf(x)": (np.vectorize(math.erf), 16, (-3, 3)),
    "x / y": (np.divide, 2.5, (-100, 100)),
    "fmod(x, y)": (np.fmod, 0, (-100, 100)),
    "floor(x)": (np.floor, 0, (-100, 100)),
    "rint(x)": (np.rint, 0, (-100, 100)),
}


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    if kit.device.profile != "FULL_PROFILE":
        kit.cannot_tell("the bounds are those of the full profile")
    lines = [
        f"    x = xs[{n * COUNT} + i]; out[{n * COUNT} + i] = {expression};\n"
        for n, expression in enumerate(FUNCTIONS)
    ]
    program = kit.build(
        "kernel void maths(global const float *xs, global const float *ys, global float *out)\n"
        f"{{\n    size_t i = get_global_id(0);\n    float x, y = ys[i];\n{''.join(lines)}}}\n"
    )
    xs = np.array([kit.random.uniform(*spec[2], COUNT) for spec in FUNCTIONS.values()], np.float32)
    ys = kit.random.uniform(0.5, 8, COUNT).astype(np.float32)
    out = kit.output(xs.size, np.float32)
    kit.run(program, "maths", (COUNT,), None, kit.buffer(xs), kit.buffer(ys), out)
    results = kit.read(out, np.float32).reshape(xs.shape)
    wrong = {}
    for (expression, (reference, ulps, _)), x, got in zip(
        FUNCTIONS.items(), xs, results, strict=True
    ):
        operands = [v.astype(np.float64) for v in ((x, ys) if "y" in expression[-2:] else (x,))]
        if mismatch := compare(got, reference(*operands), Tolerance(ulps=ulps)):
            wrong[expression] = f"{expression} may be off by {ulps} ULP: {mismatch.detail}"
    if wrong:
        # Which functions are wrong is the symptom, so that another one going wrong is news.
        print(*wrong.values(), sep="\n")
        names = ", ".join(wrong)
        kit.fail(names, Mismatch(names, next(iter(wrong.values()))))
