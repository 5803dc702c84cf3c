"""Sum two int buffers into a third, at sizes up to the limit that this build advertises."""

import numpy as np
import psutil
import pyopencl as cl

from bisector.comparing.numbers import POISON, Tolerance, compare
from bisector.probing.worker.kit import Kit

SOURCE = """
kernel void sum(global const uint *a, global const uint *b, global uint *c, ulong n)
{
    ulong each = (n + get_global_size(0) - 1) / get_global_size(0);
    ulong start = get_global_id(0) * each;
    for (ulong i = start; i < start + each && i < n; i++)
        c[i] = a[i] + b[i];
}
"""
SMALLEST = 1 << 20
PIECE = 4 << 20
"""Elements on the host at a time, so that only the device needs room for whole buffers."""
REFUSALS = (
    cl.status_code.INVALID_BUFFER_SIZE,
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
)


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    limit = kit.device.max_mem_alloc_size
    kit.note({"CL_DEVICE_MAX_MEM_ALLOC_SIZE": limit})
    # Many devices share the host's memory. Three buffers may take half of what is free, and the
    # bound is a power of two so that it seldom differs from one run to the next.
    room = 1 << (psutil.virtual_memory().available // 6).bit_length() - 1
    top = min(limit, room)
    if top < limit:
        print(f"free memory allows buffers of {top} of the advertised {limit} bytes")
    program = kit.build(SOURCE)

    def accepted(size: int) -> bool:
        try:
            _sum(context, queue, kit, program, size // 4)
        except cl.Error as error:
            # A device that refuses even the smallest size has not been tested at all.
            if error.code not in REFUSALS or size <= SMALLEST:
                raise
            print(f"{size} bytes: refused by {error.routine} ({error.code})")
            return False
        return True

    works = 0
    for size in sorted({min(SMALLEST, top), top // 8, top // 2, top}):
        if accepted(size):
            works = size
            continue
        # A silent failure hides just below the first refusal, so close in on that.
        for _ in range(4):
            middle = (works + size) // 2
            works, size = (middle, size) if accepted(middle) else (works, middle)
        return


def _sum(context: cl.Context, queue: cl.CommandQueue, kit: Kit, program: object, n: int) -> None:
    kit.phase("transfer")
    a, b, c = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * n) for _ in range(3))
    ramp = np.arange(min(PIECE, n), dtype=np.uint32)
    poison = np.full(4 * len(ramp), POISON, np.uint8).view(np.uint32)
    for at in range(0, n, PIECE):
        for buffer, piece in ((a, ramp), (b, np.full_like(ramp, at + 1)), (c, poison)):
            cl.enqueue_copy(queue, buffer, piece[: n - at], dst_offset=4 * at)
    # llvmpipe ends a loop after 65,535 rounds, so no work-item may need more.
    kit.run(program, "sum", (max(n // 1024, 1),), None, a, b, c, np.uint64(n))
    kit.phase("read back")
    for at in range(0, n, PIECE):
        got = np.empty_like(ramp[: n - at])
        cl.enqueue_copy(queue, got, c, src_offset=4 * at)
        expected = ramp[: n - at] + np.uint32(at + 1)
        if mismatch := compare(got, expected, Tolerance(), start=at):
            kit.fail(f"the sum over buffers of {4 * n >> 20} MiB", mismatch)
