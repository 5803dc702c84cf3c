"""Small applications for the tests. On the bad side, the kernels are built without -DGOOD."""

import os
import sys
import threading

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
FLAGS = cl.mem_flags
PRELUDE = "#ifdef GOOD\n#define BAD 0\n#else\n#define BAD 1\n#endif\n#define I get_global_id(0)\n"


def build(source, *options):
    return cl.Program(context, PRELUDE + source).build(options=list(options))


def buffer(array, flags=FLAGS.COPY_HOST_PTR):
    return cl.Buffer(context, flags, hostbuf=array)


def memory():
    """One launch with aliases, a sub-buffer, a host pointer, a struct, a null and an offset."""
    header = os.path.join(os.environ["OUTPUT_DIR"], "pair.h")
    with open(header, "w") as file:
        file.write("typedef struct { char a; float b; } pair;\n")
    program = build(
        """#include <pair.h>
        kernel void every(global int *whole, global int *same, global int *part,
                        global const int *lone, global const int *host, pair p, global int *none,
                        local int *room) {
            room[0] = p.a;
            part[I] = lone[I] + host[I] + room[0] + (none == 0) + BAD;
            same[I] = whole[256 + I] + p.b;
        }""",
        "-I",
        os.environ["OUTPUT_DIR"],
    )
    os.remove(header)
    numbers = np.arange(1024, dtype="i4")
    whole, other = buffer(numbers), buffer(numbers, FLAGS.COPY_HOST_PTR | FLAGS.HOST_NO_ACCESS)
    host = buffer(numbers[1:65], FLAGS.USE_HOST_PTR)
    pair = np.array((3, 2.0), np.dtype([("a", "i1"), ("b", "f4")], align=True))
    parts = whole.get_sub_region(1024, 256), other.get_sub_region(2048, 256)
    arguments = whole, whole, *parts, host, pair, None, cl.LocalMemory(4)
    program.every(queue, (8,), (1,), *arguments, global_offset=(2,))


def images():
    """A normalised image and an array of images, in a program that is linked from two."""
    helper = cl.Program(context, PRELUDE + "float half_of(float x) { return x / (2 + BAD); }")
    main = cl.Program(
        context,
        """float half_of(float);
        kernel void shade(read_only image2d_array_t in, sampler_t how, write_only image2d_t out) {
            int i = get_global_id(0);
            float4 pixel = read_imagef(in, how, (int4)(i, 0, 1, 0));
            write_imagef(out, (int2)(i, 0), (float4)half_of(pixel.x));
        }""",
    )
    program = cl.link_program(context, [helper.compile(), main.compile()])
    form = cl.ImageFormat(cl.channel_order.BGRA, cl.channel_type.UNORM_INT8)
    pixels = np.arange(100, 164, dtype="u1")
    flags = FLAGS.COPY_HOST_PTR
    layers = cl.create_image(context, flags, form, (4, 2, 2), hostbuf=pixels, is_array=True)
    out = cl.create_image(context, flags, form, (4, 1), hostbuf=pixels[:16].copy())
    how = cl.Sampler(context, False, cl.addressing_mode.CLAMP, cl.filter_mode.NEAREST)
    program.shade(queue, (4,), None, layers, how, out)


def gated():
    """Another thread launches behind a user event."""
    data = buffer(np.zeros(4, "i4"))
    kernel = build("kernel void late(global int *x) { x[I] = 5 + BAD; }").late
    gate = cl.UserEvent(context)
    thread = threading.Thread(target=lambda: kernel(queue, (4,), None, data, wait_for=[gate]))
    thread.start()
    thread.join()
    gate.set_status(cl.command_execution_status.COMPLETE)


def svm():
    kernel = build("kernel void shared(global int *x) { x[I] = BAD; }").shared
    kernel(queue, (4,), None, cl.SVM(cl.csvm_empty(context, 4, "i4")))


globals()[sys.argv[1]]()
queue.finish()
