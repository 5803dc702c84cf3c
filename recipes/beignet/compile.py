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
# An instruction looks like `mul(16)  g24<1>:F  g14<8,8,1>:F ...`, with its result first. Older
# versions leave out the colon.
SEND = re.compile(r"\bsend\w*\(")
FUSED = re.compile(r"\bmad\(")
FLOAT_ARITHMETIC = re.compile(r"\b(mul|add)\(\d+\)\s+\S+>:?F\b")
# The GPU's id, the source, the room for the log, the options, the log, and its length.
Compile = ctypes.CFUNCTYPE(
    c_void_p, c_uint32, c_char_p, c_size_t, c_char_p, c_char_p, POINTER(c_size_t)
)


def probe(library: str) -> None:
    """Compile the file that $KERNEL names, or else a kernel of our own, for each of $PCI_IDS."""
    for gpu in (int(text, 16) for text in os.environ["PCI_IDS"].split()):
        if source := _users_kernel():
            _compile(library, gpu, source)
        else:
            lack = _what_is_lacking(_assembly(library, gpu, SOURCE), accesses=2)
            assert not lack, f"for {gpu:#06x}: {lack}"


def emits_code(library: str) -> None:
    """Fail unless the assembly of `a * b + c` loads, computes and stores."""
    lack = _what_is_lacking(_assembly(library, HASWELL, MULTIPLY_ADD), accesses=4)
    assert not lack, lack


def keeps_two_roundings(library: str) -> bool:
    """Say whether `a * b + c` stays a multiplication and an addition in the Gen assembly."""
    source = _users_kernel()
    assembly = _assembly(library, HASWELL, source or MULTIPLY_ADD)
    if FUSED.search(assembly):
        return False
    if lack := _what_is_lacking(assembly, accesses=1 if source else 4):
        raise RuntimeError(lack)  # A compiler that does not work gives no verdict on rounding.
    return True


def _what_is_lacking(assembly: str, accesses: int) -> str | None:
    """Check the assembly of a kernel that multiplies, adds, and makes so many loads and stores."""
    sends = len(SEND.findall(assembly))
    if sends < accesses + 1:  # One more ends the thread.
        return f"the assembly lacks loads or stores: it has {sends} of {accesses + 1} sends"
    if not FUSED.search(assembly) and set(FLOAT_ARITHMETIC.findall(assembly)) != {"mul", "add"}:
        return "the assembly does not multiply and add floats"
    return None


def _users_kernel() -> bytes | None:
    file = os.environ.get("KERNEL")
    return Path(file).read_bytes() if file else None


def _assembly(library: str, gpu: int, source: bytes) -> str:
    """Compile a kernel, and give its Gen assembly. That is also printed, for the log."""
    os.environ["OCL_OUTPUT_ASM"] = "1"  # The compiler reads this as it is loaded.
    with TemporaryFile() as file:
        stdout = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            _compile(library, gpu, source)
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(stdout, 1)
        file.seek(0)
        assembly = file.read().decode(errors="replace")
    print(assembly, flush=True)
    return assembly


def _compile(library: str, gpu: int, source: bytes) -> None:
    compiler = ctypes.CDLL(str(Path(library).with_name("libgbe.so")))
    # The symbol is a variable that holds the function's address.
    compile_ = Compile(c_void_p.in_dll(compiler, "gbe_program_new_from_source").value or 0)
    log, length = ctypes.create_string_buffer(1 << 16), c_size_t()
    program = compile_(gpu, source, len(log) - 1, b"", log, ctypes.byref(length))
    assert program, f"for {gpu:#06x}: {log.value.decode(errors='replace').strip()}"
