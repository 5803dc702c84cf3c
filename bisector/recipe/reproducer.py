"""Make a probe's settings for a file that is no probe file: a kernel, a program or a script."""

import ast
import os
import re
import shlex
from pathlib import Path

from bisector.errors import InputError
from bisector.kernels.source import real_suffix

_KERNELS = (".cl", ".clh", ".clc", ".ocl", ".opencl", ".kernel", ".program_test")
_COMPILERS = {".c": "cc -x c"} | dict.fromkeys((".cpp", ".cc", ".cxx", ".c++"), "c++ -x c++")
_PROBE_FILES = (".yaml", ".yml", ".json")
_HAS_MAIN = re.compile(rb"\bmain\s*\(")
_HAS_KERNEL = re.compile(rb"\b(?:__)?kernel\s+(?:void|__attribute__)|\bvoid\s+(?:__)?kernel\b")
# What the compiler says is shown only if it fails, since a note would be taken for the symptom.
_COMPILE_AND_RUN = (
    'said=$({compiler} {file} -x none -o "$OUTPUT_DIR/program" -lOpenCL -lm -ldl -pthread 2>&1) || '
    '{{ printf "%s\\n" "$said" >&2; '
    "echo 'The program did not compile. On Debian, ocl-icd-opencl-dev has the OpenCL headers; "
    'for other flags, use --run.\'; exit 125; }}; exec "$OUTPUT_DIR/program"'
)


def reproducer_settings(path: Path) -> dict[str, str] | None:
    """Give the settings, or None if the file is to be read as a probe file."""
    suffix = real_suffix(path)
    if suffix in _PROBE_FILES:
        return None
    content, file = path.read_bytes(), shlex.quote(f"./{path.name}")
    if not content.strip():
        raise InputError(f"{path} is empty; save the kernel, the program or the script again")
    if suffix in _KERNELS:
        return {"kernel": path.name}
    if suffix == ".py":
        return {"python": path.name if _defines_probe(path) else f"{path.name}:__main__"}
    if suffix == ".spv":
        raise InputError(f"{path}: SPIR-V needs a probe file, with `entry`, `global` and `args`")
    if content.startswith(b"#!") and not os.access(path, os.X_OK):  # as a browser saves it
        interpreter = os.fsdecode(content[2:].partition(b"\n")[0]).strip().split(maxsplit=1)
        return {"command": f"{shlex.join(interpreter or ['sh'])} {file}"}
    if content.startswith((b"\x7fELF", b"#!")):
        return {"command": file}
    if suffix == ".sh":
        return {"command": f"sh {file}"}
    if _HAS_KERNEL.search(content) and not _HAS_MAIN.search(content):
        return {"kernel": path.name}
    if suffix in _COMPILERS:
        return {"command": _COMPILE_AND_RUN.format(compiler=_COMPILERS[suffix], file=file)}
    return None


def _defines_probe(script: Path) -> bool:
    try:
        module = ast.parse(script.read_bytes())
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        raise InputError(f"{script}:{line}: {error.args[0]}; it must be Python 3 text") from None
    return any(isinstance(node, ast.FunctionDef) and node.name == "probe" for node in module.body)
