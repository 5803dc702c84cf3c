"""Measure the comparison of large buffers, and what the harness adds to one probe run."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from bisector import load_probe, typed_probe
from bisector.comparing.numbers import Tolerance, compare
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import Limits

ELEMENTS = 256 << 20
BY_HAND = """
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue, a = cl.CommandQueue(context), np.ones(10007, "f4")
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=a) for _ in range(3)]
cl.Program(context, open("add.cl").read()).build().add(queue, a.shape, None, *buffers)
cl.enqueue_copy(queue, a, buffers[2])
"""


def seconds(action: Callable[[], object], times: int = 1) -> float:
    spans = []
    for _ in range(times):
        started = time.perf_counter()
        action()
        spans.append(time.perf_counter() - started)
    return median(spans)


def comparisons() -> None:
    expected = np.full(ELEMENTS, 1.5, np.float32)
    actual = expected.copy()
    for name, change in (("equal", 0.0), ("all different", 1.0)):
        actual += change
        tracemalloc.start()
        span = seconds(partial(compare, actual, expected, Tolerance(ulps=2)))
        extra = tracemalloc.get_traced_memory()[1] >> 20
        tracemalloc.stop()
        print(f"256 Mi floats, {name}: {span:.2f} s, {extra} MiB beside the 2048 MiB of buffers")


def runs(icd: str, scratch: Path) -> None:
    limits, log = Limits(60, 10**6, 1 << 40), Path(os.devnull)
    command = Prober(typed_probe("true"), scratch / "run", {})
    span = seconds(lambda: command.run(Attempt(Driver("none"), limits, log)), 50)
    bare = seconds(lambda: subprocess.run(["/bin/sh", "-c", "true"], check=True), 50)
    print(f"the command `true`: {span * 1000:.1f} ms, and {bare * 1000:.1f} ms by hand")
    kernel = Prober(probe := load_probe("vector-add"), scratch / "run", {})
    span = seconds(lambda: kernel.run(Attempt(installed_driver(icd, {}, None), limits, log)), 5)

    def by_hand() -> None:
        with TemporaryDirectory() as cache:
            env = {**os.environ, "OCL_ICD_VENDORS": icd, "XDG_CACHE_HOME": cache}
            subprocess.run(
                [sys.executable, "-c", BY_HAND], cwd=probe.directory, env=env, check=True
            )

    print(f"vector-add: {span:.2f} s, and {seconds(by_hand, 5):.2f} s by hand with cold caches")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("icd", help="an .icd file")
    icd = parser.parse_args().icd
    comparisons()
    with TemporaryDirectory() as scratch:
        runs(icd, Path(scratch))


if __name__ == "__main__":
    main()
