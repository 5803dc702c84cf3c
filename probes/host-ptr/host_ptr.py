"""Use the application's own memory as a buffer, aligned to as little as its elements need."""

from typing import Any

import numpy as np
import pyopencl as cl

from bisector.comparing.numbers import Array
from bisector.probing.worker.kit import Kit

SOURCE = """
kernel void triple(global int *data)
{
    size_t i = get_global_id(0);
    data[i] = 3 * data[i] + (int)i;
}
"""
COUNT = 1000
MARGIN = 4096


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    program = kit.build(SOURCE)
    for alignment in (4096, 128, 64, 16, 4):
        block = np.zeros(COUNT + 4 * MARGIN, np.int32)
        start = MARGIN + (alignment - block.ctypes.data) % 8192 // 4
        _check(context, queue, kit, program, block, start, f"aligned to {alignment} bytes")


def _check(
    context: cl.Context,
    queue: cl.CommandQueue,
    kit: Kit,
    program: object,
    block: Array,
    start: int,
    name: str,
) -> None:
    host, index = block[start : start + COUNT], np.arange(COUNT, dtype=np.int32)
    host[:] = expected = kit.random.integers(1, 1000, COUNT, np.int32)
    kit.phase("transfer")
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=host)
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    for turn in ("after one run", "after a write through the map and another run"):
        kit.run(program, "triple", (COUNT,), None, buffer)
        expected = 3 * expected + index
        kit.phase("read back")
        mapped: Any = cl.enqueue_map_buffer(queue, buffer, access, 0, (COUNT,), host.dtype)[0]
        try:
            kit.expect(f"host memory {name}, {turn}", host, expected)
            assert mapped.ctypes.data == host.ctypes.data, f"{name}: the map is not the host memory"
            mapped += 7
            expected = expected + 7
        finally:
            mapped.base.release(queue).wait()
    kit.expect(f"the memory around a buffer {name}", np.delete(block, index + start), 0)
