"""Print a bitcode file with the LLVM library of a release, whose packages have no llvm-dis."""

import ctypes
import os
import sys
from pathlib import Path

llvm = ctypes.CDLL(str(max(Path(os.environ["CONDA_PREFIX"], "lib").glob("libLLVM[-.]*so*"))))
buffer, module, message = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_char_p()
bitcode = os.fsencode(sys.argv[1])
failed = (
    llvm.LLVMCreateMemoryBufferWithContentsOfFile(
        bitcode, ctypes.byref(buffer), ctypes.byref(message)
    )
    or llvm.LLVMParseBitcode(buffer, ctypes.byref(module), ctypes.byref(message))
    or llvm.LLVMPrintModuleToFile(module, b"-", ctypes.byref(message))
)
sys.exit((message.value or b"").decode() if failed else 0)
