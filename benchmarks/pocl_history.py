"""Make a git history out of Debian's PoCL source, with planted faults among harmless commits.

`main` has a stretch that does not build, a crash that comes and goes, and one wrong result.
The branches `hang` and `miscompile` are the same with another culprit. Each culprit is tagged
`culprit-BRANCH`, and the first commit `good`.
"""

from __future__ import annotations

import argparse
import subprocess
import tarfile
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

COMMITS = 120
SUITE = "trixie"

Edit = tuple[str, str, str, str]
"""A subject, a file, the text to replace and its replacement."""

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


def _undone(subject: str, edit: Edit) -> Edit:
    return subject, edit[1], edit[3], edit[2]


COMMON = {
    56: BROKEN,
    66: _undone("Fix the build", BROKEN),
    84: CRASH,
    96: _undone("Stop counting buffers", CRASH),
}


def download(into: Path) -> Path:
    """Upstream's tarball, through a private apt state, so that the system's is left alone."""
    targets = subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"],
        text=True,
    ).split()
    if not targets:
        raise SystemExit("apt knows no Debian mirror; run `apt-get update`, or pass --tarball")
    keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (into / "sources.list").write_text(f"deb-src [signed-by={keyring}] {targets[0]} {SUITE} main\n")
    (into / "lists" / "partial").mkdir(parents=True)
    settings = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none"}
    settings |= {"State::Lists": "lists", "Cache": "cache"}
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={into / name}" for key, name in settings.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "source", "--download-only", "pocl"], cwd=into, check=True)
    return next(into.glob("pocl_*.orig.tar.*"))


def write(repo: Path, tarball: Path) -> None:
    def git(*args: str) -> None:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org"]
        subprocess.run(["git", "-C", repo, *identity, *args], check=True)

    with TemporaryDirectory(dir=repo.parent) as scratch, tarfile.open(tarball) as archive:
        archive.extractall(scratch, filter="data")
        next(Path(scratch).iterdir()).rename(repo)
    git("init", "-q", "-b", "start")
    git("add", "-Af")
    git("commit", "-qm", "Import PoCL")
    git("tag", "good")
    # As in PoCL's own history, about half of the commits touch nothing that a CPU build reads.
    read = sorted(repo.glob("lib/CL/cl*.c"))
    unread = sorted([*repo.glob("tests/runtime/*.c"), *repo.glob("lib/CL/devices/cuda/*.c")])
    for branch, (number, culprit) in reversed(CULPRITS.items()):
        git("checkout", "-qb", branch, "good")
        rng = Random(0)
        for n in range(1, COMMITS + 1):
            file = rng.choice(rng.choice([read, unread]))
            if edit := (COMMON | {number: culprit}).get(n):
                subject, name, old, new = edit
                text = (repo / name).read_text()
                assert old in text, f"this PoCL's {name} lacks {old!r}"
                (repo / name).write_text(text.replace(old, new, 1))
            else:
                subject = f"Add a revision mark to {file.name}"
                with file.open("a") as source:
                    print(f"\nconst int pocl_revision_mark_{n} = {n};", file=source)
            git("commit", "-qam", subject)
            if n == number:
                git("tag", f"culprit-{branch}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="the directory to make")
    parser.add_argument("--tarball", type=Path, help="PoCL 6.0's source, if it is already here")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        write(args.repo.resolve(), args.tarball or download(Path(scratch)))


if __name__ == "__main__":
    main()
