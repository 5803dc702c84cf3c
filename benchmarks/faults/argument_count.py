"""Ask how many arguments a kernel has."""

import pyopencl as cl

SOURCE = "kernel void copy(global int *to, global const int *from) { *to = *from; }"


def probe(context: cl.Context, queue: cl.CommandQueue) -> None:
    count = cl.Program(context, SOURCE).build().copy.get_info(cl.kernel_info.NUM_ARGS)
    assert count == 2, f"CL_KERNEL_NUM_ARGS is {count}, and the kernel has 2"
