"""`many_launches.py LAUNCHES BYTES` launches one tiny kernel that often, on a buffer that large."""

import sys

import numpy as np
import pyopencl as cl

launches, size = map(int, sys.argv[1:])
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = "kernel void count(global int *x) { x[get_global_id(0)] += 1; }"
kernel = cl.Program(context, source).build().count
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(size, np.uint8))
kernel.set_args(data)
for number in range(launches):
    cl.enqueue_nd_range_kernel(queue, kernel, (16,), None)
    if number % 100 == 0:
        queue.finish()
queue.finish()
