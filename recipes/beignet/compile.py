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
MULTIPLY_ADD = Path(__file__).with_name("multiply-add.cl").read_bytes()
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


def compile_for(library: str, source: bytes, options: str) -> None:
    """Print the Gen assembly for the GPU in $PCI_ID, as `--compile-for` wants."""
    assembly = _assembly(library, int(os.environ["PCI_ID"], 16), source, options)
    if len(SEND.findall(assembly)) < 2:  # A compiler that does not work gives no verdict.
        raise RuntimeError("the assembly has no load and no store")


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


def _assembly(library: str, gpu: int, source: bytes, options: str = "") -> str:
    """Compile a kernel, and give its Gen assembly. That is also printed, for the log."""
    os.environ["OCL_OUTPUT_ASM"] = "1"  # The compiler reads this as it is loaded.
    with TemporaryFile() as file:
        stdout = os.dup(1)
        os.dup2(file.fileno(), 1)
        try:
            _compile(library, gpu, source, options)
        finally:
            ctypes.CDLL(None).fflush(None)
            os.dup2(stdout, 1)
        file.seek(0)
        assembly = file.read().decode(errors="replace")
    print(assembly, flush=True)
    return assembly


def _compile(library: str, gpu: int, source: bytes, options: str = "") -> None:
    compiler = ctypes.CDLL(str(Path(library).with_name("libgbe.so")))
    # The symbol is a variable that holds the function's address.
    compile_ = Compile(c_void_p.in_dll(compiler, "gbe_program_new_from_source").value or 0)
    log, length = ctypes.create_string_buffer(1 << 16), c_size_t()
    program = compile_(gpu, source, len(log) - 1, options.encode(), log, ctypes.byref(length))
    assert program, f"for {gpu:#06x}: {log.value.decode(errors='replace').strip()}"
