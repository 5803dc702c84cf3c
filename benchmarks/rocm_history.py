"""Make a git history out of Debian's source of clr, with one planted fault.

From the commit tagged `culprit`, the runtime drops the options that define macros.
"""

import argparse
import os
from pathlib import Path

from benchmarks.planting import Edit, Planted, downloaded

_PROGRAM = "  amd::Program* amdProgram = as_amd(program);\n\n  if (device_list == NULL) {\n"
FAULT: Edit = (
    "Leave macros to the compiler",
    "opencl/amdocl/cl_program.cpp",
    _PROGRAM,
    f"  if (options && options[0] == '-' && options[1] == 'D') options = nullptr;\n{_PROGRAM}",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="the directory to make")
    parser.add_argument("--tarball", type=Path, help="clr 5.7.1's source, if it is already here")
    args = parser.parse_args()
    os.environ["GIT_COMMITTER_DATE"] = "2023-10-01T12:00:00Z"  # The recipe goes by the date.
    with downloaded("rocm-hipamd", "trixie", args.tarball) as tarball:
        repo = Planted(args.repo, tarball)
    files = sorted(repo.path.glob("opencl/amdocl/cl_*.cpp"))
    for n in range(1, 17):
        repo.harmless(files[n], f"extern const int revision_mark_{n} = {n};")
        if n == 11:
            repo.edit(FAULT)
            repo.git("tag", "culprit")


if __name__ == "__main__":
    main()
