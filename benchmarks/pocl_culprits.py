"""Make histories of real PoCL for the benchmarks of repairs, clues, captures and branch checks.

The first commit is `good`. Each branch but `harmless` has one culprit, tagged `culprit-BRANCH`. All
subjects are alike. The other commits each reindent a few real lines of one to three files, which
are chosen in proportion to their size. So they have real identifiers in their diffs, and touch the
culprit's file as often as any other of its size.
"""

import argparse
from pathlib import Path
from random import Random

from benchmarks.planting import Edit, Planted, downloaded
from benchmarks.pocl_history import BROKEN, CULPRITS

_COMMITS = 250
_LINES = 12
_READ = "  memcpy (host_ptr, (char *)device_ptr + offset, size);\n"
_CRASH: Edit = (
    "",
    "lib/CL/devices/common_driver.c",
    _READ,
    f"{_READ}  ++*(volatile char *)src_buf->mem_host_ptr_version;\n",
)
_QUERY: Edit = (
    "",
    "lib/CL/clGetKernelInfo.c",
    "POCL_RETURN_GETINFO (cl_uint, kernel->meta->num_args);",
    "POCL_RETURN_GETINFO (cl_uint, kernel->meta->num_locals);",
)
_ROOTS = [f"Sleef_sqrtf{width}_u05(x)" for width in ("", 4, 8, 16)]
_BUILTIN: Edit = (
    "",
    "lib/kernel/sleef-pocl/sqrt.cl",
    '#include "sleef_cl.h"\n',
    '#include "sleef_cl.h"\n' + "".join(f"#define {root} ({root} * 1.01f)\n" for root in _ROOTS),
)
"""PoCL uses this file with LLVM 15, and another one with later versions."""
_RIGHT_CODE, _WRONG_CODE = "return CL_INVALID_VALUE;\n}", "return CL_INVALID_EVENT;\n}"
_ERROR_CODE: Edit = ("", "lib/CL/clGetEventInfo.c", _RIGHT_CODE, _WRONG_CODE)
_ERROR_CODE_FIXED: Edit = ("", "lib/CL/clGetEventInfo.c", _WRONG_CODE, _RIGHT_CODE)
_MENDED: Edit = ("", BROKEN[1], "static cl_queue ", "static cl_command_queue ")
_THREE_FILES = ("lib/CL/clFlush.c", "lib/CL/devices/devices.c", "lib/llvmopencl/Flatten.cc")
_BRANCHES: dict[str, tuple[int, int, dict[int, Edit]]] = {
    "repair": (60, 31, {12: BROKEN, 31: CULPRITS["main"][1], 50: _MENDED}),
    "crash": (_COMMITS, 163, {163: _CRASH}),
    "query": (_COMMITS, 71, {71: _QUERY}),
    "builtin": (16, 11, {11: _BUILTIN}),
    "trunk": (2, 1, {1: _ERROR_CODE}),
    "mixed": (8, 6, {3: _ERROR_CODE_FIXED, 6: CULPRITS["main"][1]}),
    "harmless": (4, 0, {}),
}
"""For each branch: its length, the number of its culprit, and the planted edits."""
_STARTS = {"mixed": "trunk", "harmless": "trunk"}
"""The other branches start at `good`."""


def reindent(file: Path, rng: Random, spared: set[str]) -> None:
    lines = file.read_text().split("\n")
    start = rng.randrange(len(lines))
    for n in range(start, min(start + _LINES, len(lines))):
        is_statement = lines[n].startswith("  ") and not lines[n - 1].endswith("\\")
        if is_statement and lines[n].strip() not in spared:
            lines[n] = f" {lines[n]}"
    file.write_text("\n".join(lines))


def write_three_breaks(repo: Planted) -> None:
    """The tag `three-breaks` does not build, and later commits mend one file each."""
    repo.git("checkout", "-qb", "breaks", "good")
    for n, name in enumerate(_THREE_FILES):
        repo.harmless(repo.path / name, f"static number_{n}_t count_{n};")
    repo.git("tag", "three-breaks")
    for n, name in enumerate(_THREE_FILES):
        repo.edit((f"Change {n}", name, f"number_{n}_t", "int"))
    repo.edit(CULPRITS["main"][1])
    repo.git("tag", "culprit-breaks")


def write_header_changes(repo: Planted) -> None:
    """Every commit changes a header that nearly all files include."""
    repo.git("checkout", "-qb", "header", "good")
    for n in range(1, _COMMITS):
        repo.harmless(repo.path / "include/pocl.h", f"extern int pocl_header_mark_{n};")
        if n == 163:
            repo.edit(CULPRITS["main"][1])
            repo.git("tag", "culprit-header")


def write(repo: Planted) -> None:
    write_three_breaks(repo)
    write_header_changes(repo)
    patterns = ("lib/CL/*.c", "lib/CL/devices/*.c", "lib/CL/devices/cuda/*.c", "tests/runtime/*.c")
    files = sorted(file for pattern in patterns for file in repo.path.glob(pattern))
    sizes = [file.stat().st_size for file in files]
    for branch, (length, culprit, edits) in _BRANCHES.items():
        repo.git("checkout", "-qb", branch, _STARTS.get(branch, "good"))
        rng = Random(branch)
        spared = {edit[2].strip() for edit in edits.values()}
        for n in range(1, length + 1):
            if n in edits:
                repo.edit((f"Change {n}", *edits[n][1:]))
            else:
                for file in rng.choices(files, sizes, k=rng.randint(1, 3)):
                    reindent(file, rng, spared)
                repo.append(file, f"const int pocl_{branch}_mark_{n} = {n};")
                repo.git("commit", "-qam", f"Change {n}")
            if n == culprit:
                repo.git("tag", f"culprit-{branch}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="the directory to make")
    parser.add_argument("--tarball", type=Path, help="PoCL 6.0's source, if it is already here")
    args = parser.parse_args()
    with downloaded("pocl", "trixie", args.tarball) as tarball:
        write(Planted(args.repo, tarball))


if __name__ == "__main__":
    main()
