"""Compute `a * b + c` where the sum cancels, so that one rounding and two differ widely."""

import numpy as np
import pyopencl as cl

from bisector.comparing.numbers import Array
from bisector.probing.worker.kit import Kit

SOURCE = """
kernel void multiply_add(global const float *a, global const float *b, global const float *c,
                         global float *out)
{
    size_t i = get_global_id(0);
    out[i] = a[i] * b[i] + c[i];
}
"""
COUNT = 4096


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    a, b = kit.random.uniform(1, 2, (2, COUNT)).astype(np.float32)
    c = -(a * b) * np.float32(0.99)

    def compute(prelude: str) -> Array:
        program, out = kit.build(prelude + SOURCE), kit.output(COUNT, np.float32)
        kit.run(program, "multiply_add", (COUNT,), None, *map(kit.buffer, (a, b, c)), out)
        return kit.read(out, np.float32)

    twice = a * b + c
    kit.expect("with FP_CONTRACT OFF", compute("#pragma OPENCL FP_CONTRACT OFF\n"), twice)
    default = compute("")
    kit.expect("by default", default, twice, abs=1e-6)
    kit.note({"contraction by default": "off" if (default == twice).all() else "on"})
    kit.expect_reference("a * b + c by default", default)
