"""Call Beignet's compiler for GPUs that need not be there."""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_size_t, c_uint32, c_void_p
from pathlib import Path

SOURCE = b"""
kernel void scale(global const float *x, global float *y, int rounds)
{
    size_t i = get_global_id(0);
    float value = x[i];
    for (int n = 0; n < rounds; n++)
        value = mad(value, 1.5f, sin(value));
    y[i] = value;
}
"""
# The GPU's id, the source, the room for the log, the options, the log, and its length.
Compile = ctypes.CFUNCTYPE(
    c_void_p, c_uint32, c_char_p, c_size_t, c_char_p, c_char_p, POINTER(c_size_t)
)


def probe(library: str) -> None:
    compiler = ctypes.CDLL(str(Path(library).with_name("libgbe.so")))
    # The symbol is a variable that holds the function's address.
    compile_ = Compile(c_void_p.in_dll(compiler, "gbe_program_new_from_source").value or 0)
    source = Path(os.environ["KERNEL"]).read_bytes() if os.environ.get("KERNEL") else SOURCE
    for gpu in os.environ["PCI_IDS"].split():
        log, length = ctypes.create_string_buffer(1 << 16), c_size_t()
        program = compile_(int(gpu, 16), source, len(log) - 1, b"", log, ctypes.byref(length))
        assert program, f"for {gpu}: {log.value.decode(errors='replace').strip()}"
