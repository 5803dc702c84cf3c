"""Call Beignet's compiler for GPUs that need not be there."""

import ctypes
import os
import re
from ctypes import POINTER, c_char_p, c_size_t, c_uint32, c_void_p
from pathlib import Path
from tempfile import TemporaryFile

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
MULTIPLY_ADD = b"""
kernel void multiply_add(global const float *a, global const float *b, global const float *c,
                         global float *out)
{
    size_t i = get_global_id(0);
    out[i] = a[i] * b[i] + c[i];
}
"""
HASWELL = 0x0412
# The GPU's id, the source, the room for the log, the options, the log, and its length.
Compile = ctypes.CFUNCTYPE(
    c_void_p, c_uint32, c_char_p, c_size_t, c_char_p, c_char_p, POINTER(c_size_t)
)


def probe(library: str) -> None:
    """Compile one kernel for each GPU in $PCI_IDS."""
    for gpu in os.environ["PCI_IDS"].split():
        _compile(library, int(gpu, 16), SOURCE)


def keeps_two_roundings(library: str) -> bool:
    """Say whether `a * b + c` stays a multiplication and an addition in the Gen assembly."""
    with TemporaryFile() as file:
        # With OCL_OUTPUT_ASM set, the compiler prints the assembly on standard output.
        stdout = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            _compile(library, HASWELL, MULTIPLY_ADD)
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(stdout, 1)
        file.seek(0)
        assembly = file.read().decode(errors="replace")
    print(assembly)
    if not re.search(r"\bsend\(", assembly):
        raise RuntimeError("the compiler printed no assembly")
    return not re.search(r"\bmad\(", assembly)


def _compile(library: str, gpu: int, source: bytes) -> None:
    """Compile the file that $KERNEL names, or else `source`."""
    if os.environ.get("KERNEL"):
        source = Path(os.environ["KERNEL"]).read_bytes()
    compiler = ctypes.CDLL(str(Path(library).with_name("libgbe.so")))
    # The symbol is a variable that holds the function's address.
    compile_ = Compile(c_void_p.in_dll(compiler, "gbe_program_new_from_source").value or 0)
    log, length = ctypes.create_string_buffer(1 << 16), c_size_t()
    program = compile_(gpu, source, len(log) - 1, b"", log, ctypes.byref(length))
    assert program, f"for {gpu:#06x}: {log.value.decode(errors='replace').strip()}"
