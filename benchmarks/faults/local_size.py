"""Ask how much local memory a kernel uses."""

import pyopencl as cl

SOURCE = """
kernel void turn(global int *data)
{
    local int shared[128];
    shared[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = shared[127 - get_local_id(0)];
}
"""


def probe(context: cl.Context, queue: cl.CommandQueue) -> None:
    kernel = cl.Program(context, SOURCE).build().turn
    size = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, queue.device)
    assert size >= 512, f"CL_KERNEL_LOCAL_MEM_SIZE is {size}, and the kernel uses 512 bytes"
