"""Ask Clang whether a kernel is valid, which takes a hundredth of the time that a driver does."""

import subprocess

from bisector.process import System
from bisector.toolchains.requirements import variants

_SYNTAX_ONLY = ["-x", "cl", "-cl-std=CL1.2", "-fsyntax-only", "-fno-caret-diagnostics"]
_WARNINGS = (
    "uninitialized",
    "sometimes-uninitialized",
    "return-type",
    "implicit-int",
    "implicit-function-declaration",
    "int-conversion",
    "incompatible-pointer-types",
    "division-by-zero",
    "array-bounds",
)
"""These count as errors, because a kernel that draws one may fail through its own fault."""


def find_clang() -> str | None:
    names = variants("clang", System(), None)
    return names[0] if names else None


def clang_accepts(clang: str, source: bytes, build_options: str) -> bool:
    command = [clang, *_SYNTAX_ONLY, *(f"-Werror={name}" for name in _WARNINGS)]
    command += [option for option in build_options.split() if option.startswith(("-D", "-cl-std"))]
    return subprocess.run([*command, "-"], input=source, capture_output=True).returncode == 0
