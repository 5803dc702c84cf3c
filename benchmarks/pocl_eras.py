"""Make a history of real PoCL that no one LLVM can build, with a planted wrong result.

Every commit is PoCL 6.0. The first stretch enforces the LLVM versions of 3.1, the second those of
6.0, and the third those of 7.1. The step to the third also cures the wrong local memory size that
`faults/local-size.yaml` shows. The tags are `good`, `culprit`, `middle`, `fix` and `last`.
"""

import argparse
import os
import re
from pathlib import Path

from benchmarks.planting import Planted, downloaded
from benchmarks.pocl_history import CULPRITS

_STRETCHES = [("2022-12-05", 6, 15), ("2024-06-18", 14, 18), ("2025-10-08", 17, 21)]
"""The day of each stretch's commits, and the least and the newest LLVM that they accept."""
_COMMITS = 4
_ENFORCE = """if(LLVM_MAJOR LESS {0} OR LLVM_MAJOR GREATER {1})
  message(FATAL_ERROR "LLVM version between {0}.0 and {1}.0 required")
endif() # bounds"""
_LOCAL_SIZE = (
    "Report a kernel's local memory",
    "lib/CL/clGetKernelWorkGroupInfo.c",
    "    case CL_KERNEL_LOCAL_MEM_SIZE:\n    {\n",
    """    case CL_KERNEL_LOCAL_MEM_SIZE:
    {
      size_t automatic = 0;
      for (unsigned n = 0; n < kernel->meta->num_locals; n++)
        automatic += kernel->meta->local_sizes[n];
      if (automatic)
        POCL_RETURN_GETINFO (cl_ulong, automatic);
""",
)


def enforce(repo: Planted, least: int, newest: int) -> None:
    file = repo.path / "cmake/LLVM.cmake"
    text = file.read_text().replace("LLVM version between 14.0 and 18.0 required, found", "Unknown")
    text = re.sub(r"(?s)if\(LLVM_MAJOR LESS \d+ OR LLVM_MAJOR GREATER.*?# bounds\n", "", text)
    file.write_text(f"{text}{_ENFORCE.format(least, newest)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="the directory to make")
    parser.add_argument("--tarball", type=Path, help="PoCL 6.0's source, if it is already here")
    args = parser.parse_args()
    os.environ["GIT_COMMITTER_DATE"] = f"{_STRETCHES[0][0]} 12:00 +0000"
    with downloaded("pocl", "trixie", args.tarball) as tarball:
        repo = Planted(args.repo, tarball)
    files = iter(sorted(repo.path.glob("lib/CL/clR*.c")))
    for (day, least, newest), tag in zip(_STRETCHES, ("good", "middle", "fix"), strict=True):
        os.environ["GIT_COMMITTER_DATE"] = f"{day} 12:00 +0000"
        enforce(repo, least, newest)
        if tag == "fix":
            repo.edit(_LOCAL_SIZE)
        else:
            repo.git("commit", "-qam", f"Accept LLVM {least} to {newest}")
        repo.git("tag", "-f", tag)
        for number in range(_COMMITS):
            if (tag, number) == ("middle", 1):
                repo.edit(CULPRITS["main"][1])
                repo.git("tag", "culprit")
            repo.harmless(next(files), f"const int pocl_mark_{tag}_{number} = {number};")
    repo.git("tag", "last")


if __name__ == "__main__":
    main()
