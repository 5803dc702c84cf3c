"""`generated.py SEED WRONG` is a small application with fresh random data in every run.

The seed chooses its launches. Without -DGOOD, launch number WRONG spoils one value.
"""

import sys
import threading
from random import Random

import numpy as np
import pyopencl as cl

SOURCE = """
#ifdef GOOD
#define SPOIL 0
#else
#define SPOIL (n == WRONG && get_global_id(0) == 3)
#endif
#define I get_global_id(0)
typedef struct { char tag; float value; } item;
kernel void negate(global float *x, int n) { float v = x[I] + 1; x[I] = SPOIL ? -v : v; }
kernel void swap(global float *x, int n) { x[I + 8] = x[SPOIL ? 4 : I] + I; }
kernel void pack(global item *x, int n) { item one = {n, x[I].value + 1 + SPOIL}; x[I] = one; }
kernel void paint(write_only image3d_t x, int n) { write_imagef(x, (int4)(I % 2, I / 2 % 2, I / 4, 0), (float4)(n + SPOIL)); }
"""
LAUNCHES = 6


def main(seed, wrong):
    plan, fresh = Random(seed), np.random.default_rng()
    context = cl.create_some_context(interactive=False)
    queues = [cl.CommandQueue(context) for _ in range(plan.randint(1, 2))]
    source = f"#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n{SOURCE}"
    program = cl.Program(context, source).build([f"-DWRONG={wrong}"], cache_dir=False)
    copied = cl.mem_flags.COPY_HOST_PTR
    numbers = cl.Buffer(context, copied, hostbuf=fresh.random(1024, "f4"))
    items = fresh.integers(0, 64, 64, "u1")  # The padding is random too.
    pixels = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
    memory = {
        "negate": [numbers, numbers.get_sub_region(2048, 256)],
        "swap": [numbers],
        "pack": [cl.Buffer(context, copied, hostbuf=items)],
        "paint": [
            cl.create_image(context, copied, pixels, (2, 2, 2), hostbuf=fresh.random(32, "f4"))
        ],
    }

    def launch(number, queue, name, argument):
        cl.Kernel(program, name)(queue, (8,), None, argument, np.int32(number))
        queue.flush()

    for number in range(LAUNCHES):
        name, queue = plan.choice(list(memory)), plan.choice(queues)
        arguments = number, queue, name, plan.choice(memory[name])
        way = plan.choice(["plainly", "after a map", "in a callback"])
        if way == "after a map":
            mapped, _ = cl.enqueue_map_buffer(queue, numbers, cl.map_flags.WRITE, 0, (4,), "f4")
            mapped[:] = fresh.random(4, "f4")
            mapped.base.release(queue)
        if way == "in a callback":
            done, marker = threading.Event(), cl.enqueue_marker(queue)
            status = cl.command_execution_status.COMPLETE
            marker.set_callback(status, lambda _, a=arguments, d=done: (launch(*a), d.set()))
            queue.finish()
            done.wait()
        else:
            launch(*arguments)
        queue.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
