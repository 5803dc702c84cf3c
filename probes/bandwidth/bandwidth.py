"""Copy one buffer into another with a kernel, and take the quickest of several rounds."""

import time

import numpy as np
import pyopencl as cl

from bisector.probing.worker.kit import Kit

SOURCE = """
kernel void copy(global const uint4 *from, global uint4 *to)
{
    size_t i = get_global_id(0);
    to[i] = from[i];
}
"""
TRIAL_BYTES, MOST_BYTES = 1 << 20, 256 << 20
SLOW, SECONDS = 0.05, 0.25


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> float:
    program = kit.build(SOURCE)
    # Large enough to defeat the caches, unless the device is a simulator that would take minutes.
    size = min(MOST_BYTES, kit.device.max_mem_alloc_size // 16 * 16)
    if _time_copies(kit, program, TRIAL_BYTES, 0) > SLOW:
        size = TRIAL_BYTES
    return 2 * size / _time_copies(kit, program, size, SECONDS) / 1e9


def _time_copies(kit: Kit, program: object, size: int, seconds: float) -> float:
    data = np.arange(size // 4, dtype=np.uint32)
    source, target = kit.buffer(data), kit.output(data.size, np.uint32)
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < seconds:
        started = time.perf_counter()
        kit.run(program, "copy", (size // 16,), None, source, target)
        times.append(time.perf_counter() - started)
    kit.expect("the copy", kit.read(target, np.uint32), data)
    return min(times)
