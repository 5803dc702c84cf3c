"""Time the compiler on the kind of kernel that peak-throughput benchmarks use."""

import time

import numpy as np
import pyopencl as cl

from bisector.probing.worker.kit import Kit

LINKS = 64
ITEMS = 16


def _kernel(base: str, lanes: int) -> str:
    kind = f"{base}{lanes if lanes > 1 else ''}"
    chain = "    x = mad(mad(x, y, z), y, z);\n" * LINKS
    return (
        f"kernel void chain_{base}{lanes}(global {kind} *data)\n{{\n"
        "    size_t i = 3 * get_global_id(0);\n"
        f"    {kind} x = data[i], y = data[i + 1], z = data[i + 2];\n"
        f"{chain}    data[i] = x;\n}}\n"
    )


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> float:
    types = {"float": "f4"} | ({"half": "f2"} if kit.has("cl_khr_fp16") else {})
    kernels = [(base, lanes) for base in types for lanes in (1, 4, 16)]
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" * ("half" in types)
    source += "".join(_kernel(base, lanes) for base, lanes in kernels)
    started = time.perf_counter()
    program = kit.build(source)
    # Some drivers finish compiling at the first enqueue, so one tiny run of each is timed too.
    for base, lanes in kernels:
        data = np.empty((ITEMS, 3, lanes), types[base])
        data[:] = np.array([0, 1, 2])[:, None]  # x * 1 + 2 is exact in every precision
        buffer = kit.buffer(data)
        kit.run(program, f"chain_{base}{lanes}", (ITEMS,), None, buffer)
        result = kit.read(buffer, types[base]).reshape(data.shape)
        kit.expect(f"the chain over {lanes} x {base}", result[:, 0], 4 * LINKS)
    return time.perf_counter() - started
