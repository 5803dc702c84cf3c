"""Run `barriers.cl` in small work-groups, and in ones wider than a GPU runs in lock-step."""

from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from bisector.probing.worker.kit import Kit

GROUPS, WIDEST = 8, 256


def probe(context: cl.Context, queue: cl.CommandQueue, kit: Kit) -> None:
    program = kit.build(Path(__file__).with_name("barriers.cl").read_text())
    query = cl.kernel_work_group_info.WORK_GROUP_SIZE
    limit: Any = cl.Kernel(program, "barriers").get_work_group_info(query, kit.device)
    widest = min(limit, WIDEST)
    if widest < 2:
        kit.cannot_tell("a work-group has only one work-item, so no barrier has anything to do")
    for size in (min(7, widest), widest):
        groups = kit.random.integers(0, 1000, (GROUPS, size), np.uint32)
        turned = groups.copy()
        turned[1::2] = groups[1::2, ::-1]
        expected = {
            "the prefix sum": groups.cumsum(axis=1),
            "the reversal": turned,
            "the local count": (groups & 1).sum(axis=1),
            "the global total": groups.sum(keepdims=True),
        }
        outputs = [kit.output(count, np.uint32) for count in (groups.size, groups.size, GROUPS)]
        outputs.append(kit.buffer(np.zeros(1, np.uint32)))
        arguments = kit.buffer(groups), *outputs, cl.LocalMemory(4 * size)
        kit.run(program, "barriers", (groups.size,), (size,), *arguments)
        for (name, values), output in zip(expected.items(), outputs, strict=True):
            kit.expect(f"{name} in groups of {size}", kit.read(output, np.uint32), values)
