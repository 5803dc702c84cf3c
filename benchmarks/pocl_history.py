"""Make a git history out of Debian's PoCL source, with planted faults among harmless commits.

`main` has a stretch that does not build, a crash that comes and goes, and one wrong result.
The branches `hang` and `miscompile` are the same with another culprit, and `hunks` hides the
miscompile among harmless hunks. Each culprit is tagged `culprit-BRANCH`, and the first commit
`good`.
"""

from __future__ import annotations

import argparse
from pathlib import Path
from random import Random

from benchmarks.planting import Edit, Planted, downloaded

COMMITS = 120

_READ = "  memcpy (host_ptr, (char *)device_ptr + offset, size);\n"
BROKEN: Edit = (
    "Rename the queue type",
    "lib/CL/clFlush.c",
    '#include "pocl_cl.h"\n',
    '#include "pocl_cl.h"\nstatic cl_queue last_flushed;\n',
)
CRASH: Edit = (
    "Count buffers for each context",
    "lib/CL/clCreateBuffer.c",
    "  POCL_INIT_OBJECT (mem);\n",
    "  POCL_INIT_OBJECT (mem);\n  ++*(volatile int *)mem->mem_host_ptr;\n",
)
CULPRITS: dict[str, tuple[int, Edit]] = {
    "main": (
        77,
        (
            "Read buffers in whole cache lines",
            "lib/CL/devices/common_driver.c",
            _READ,
            _READ.replace("size);", "size & ~(size_t)63);"),
        ),
    ),
    "hang": (
        52,
        (
            "Wait for the tail of a read",
            "lib/CL/devices/common_driver.c",
            _READ,
            f"{_READ}  for (volatile size_t left = size; left != 0; left -= 8)\n    ;\n",
        ),
    ),
    "miscompile": (
        99,
        (
            "Let the optimiser reorder arithmetic",
            "lib/CL/pocl_llvm_build.cc",
            '  ss << "-cl-kernel-arg-info ";\n',
            '  ss << "-cl-kernel-arg-info -cl-unsafe-math-optimizations ";\n',
        ),
    ),
}
CULPRITS["hunks"] = CULPRITS["miscompile"]


def _undone(subject: str, edit: Edit) -> Edit:
    return subject, edit[1], edit[3], edit[2]


COMMON = {
    56: BROKEN,
    66: _undone("Fix the build", BROKEN),
    84: CRASH,
    96: _undone("Stop counting buffers", CRASH),
}


def write(repo: Planted) -> None:
    # As in PoCL's own history, about half of the commits touch nothing that a CPU build reads.
    read = sorted(repo.path.glob("lib/CL/cl*.c"))
    unread = sorted(
        [*repo.path.glob("tests/runtime/*.c"), *repo.path.glob("lib/CL/devices/cuda/*.c")]
    )
    for branch, (number, culprit) in reversed(CULPRITS.items()):
        repo.git("checkout", "-qb", branch, "good")
        rng = Random(0)
        for n in range(1, COMMITS + 1):
            file = rng.choice(rng.choice([read, unread]))
            for other in read[::12] if (branch, n) == ("hunks", number) else ():
                repo.append(other, f"const int pocl_mark_of_{other.stem} = {n};")
            if edit := (COMMON | {number: culprit}).get(n):
                repo.edit(edit)
            else:
                repo.harmless(file, f"const int pocl_revision_mark_{n} = {n};")
            if n == number:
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
