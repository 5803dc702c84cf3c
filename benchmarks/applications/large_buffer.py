"""Add a step to each number in 1 GiB of random data. `-DSTEP=2` changes the result."""

import numpy as np
import pyopencl as cl

SOURCE = """
#ifndef STEP
#define STEP 1
#endif
kernel void add(global uint *x) { x[get_global_id(0)] += STEP; }
"""
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
numbers = np.random.default_rng().integers(0, 1 << 30, 1 << 28, np.uint32)
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
cl.Program(context, SOURCE).build().add(queue, numbers.shape, None, data)
cl.enqueue_copy(queue, numbers, data)
