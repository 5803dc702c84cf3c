"""Make git histories out of Debian's Mesa and libclc, each with one planted wrong result.

`mesa` and `mesa-25` break llvmpipe's float addition, and `libclc` breaks `hypot`. The first commit
is tagged `good`, and the planted one `culprit`.
"""

import argparse
from pathlib import Path

from benchmarks.planting import Planted, downloaded

COMMITS, CULPRIT = 16, 11
_ADD = (
    "Share the code of fadd and fsub",
    "src/gallium/auxiliary/gallivm/lp_bld_nir.c",
    "result = lp_build_add(get_flt_bld(",
    "result = lp_build_sub(get_flt_bld(",
)
_HYPOT = (
    "Skip a multiply in hypot",
    "libclc/generic/lib/math/clc_hypot.cl",
    "mad(fx, fx, fy*fy)",
    "mad(fx, fx, fy)",
)
_IN_MESA = ("src/gallium/drivers/llvmpipe/lp_[qrt]*.c", "const int revision_mark_{0} = {0};")
_IN_LIBCLC = ("libclc/generic/lib/integer/*.cl", "_CLC_DEF int mark_{0}(void) {{ return {0}; }}")
HISTORIES = {
    "mesa": ("mesa", "bookworm", "", _ADD, _IN_MESA),
    "mesa-25": ("mesa", "trixie", "", _ADD, _IN_MESA),
    "libclc": ("llvm-toolchain-15", "bookworm", "libclc/", _HYPOT, _IN_LIBCLC),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("which", choices=HISTORIES)
    parser.add_argument("repo", type=Path, help="the directory to make")
    parser.add_argument("--tarball", type=Path, help="the source, if it is already here")
    args = parser.parse_args()
    package, suite, only, culprit, (pattern, line) = HISTORIES[args.which]
    with downloaded(package, suite, args.tarball) as tarball:
        repo = Planted(args.repo, tarball, only)
    files = sorted(repo.path.glob(pattern))
    repo.git("checkout", "-qb", "main")
    for n in range(1, COMMITS + 1):
        if n == CULPRIT:
            repo.edit(culprit)
            repo.git("tag", "culprit")
        else:
            repo.harmless(files[n % len(files)], line.format(n))


if __name__ == "__main__":
    main()
