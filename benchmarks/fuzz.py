"""Feed the report reader and the kernel signature reader mangled and monotonous text, seeded."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bisector.history import Clone
from bisector.kernels.signature import read_program
from bisector.reproducing.claim import read_claim
from tests.helpers import Project
from tests.reproducing.test_claim import CLAIMS, OTHER, WITH_ENDS

RUNAWAY = 200_000
"""Bytes of one piece over and over, on which a careless pattern takes minutes."""


def mangled(rng: Random, texts: Sequence[str]) -> str:
    text = rng.choice(texts)
    for _ in range(rng.randrange(1, 6)):
        donor = rng.choice([*texts, "".join(map(chr, rng.sample(range(0x2100), 9)))])
        start, at = rng.randrange(len(donor)), rng.randrange(len(text) + 1)
        piece = donor[start : start + rng.choice([0, 1, 1, 2, 5, 20, 60])]
        piece *= RUNAWAY // max(len(piece), 1) if rng.random() < 0.02 else 1
        text = text[:at] + piece + text[at + rng.choice([0, 0, 1, 9]) :]
    return text


def fuzz(name: str, read: Callable[[str], object], texts: Sequence[str], cases: int) -> None:
    worst = 0.0, 0, 0
    for seed in range(cases):
        text, started = mangled(Random(seed), texts), time.monotonic()
        read(text)
        worst = max(worst, (time.monotonic() - started, seed, len(text)))
    print(
        name,
        f"{cases} cases; at worst {worst[0]:.1f} s (seed {worst[1]}, {worst[2]} bytes)",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    cases = parser.parse_args().cases
    kernels = [path.read_text() for path in sorted(Path().glob("[bp]*/*/*.cl"))]
    kernels += ["#define T int\ntypedef T U;\n#if 0\n__attribute__((a(1))) kernel void f(U a[2]) {"]
    fuzz(
        "signatures:",
        lambda text: read_program(Path("/k.cl"), text.encode(errors="replace")),
        kernels,
        cases,
    )
    with TemporaryDirectory() as scratch:
        p = Project(Path(scratch), "ok " * 6)
        names = dict(
            zip(("good", "early", "culprit", "late", "bad", "fix"), p.commits, strict=True)
        )
        history = Clone(p.repo, Path(scratch, "clone.git"), {}, "")

        def read(text: str) -> None:
            claim = read_claim(text, history)
            assert {claim.claimed, claim.good, claim.bad} <= {None, *p.commits}

        reports = [
            form.format(**names, other=OTHER, tree=OTHER[::-1]) for form in CLAIMS + WITH_ENDS
        ]
        fuzz("reports:", read, reports, cases)


if __name__ == "__main__":
    main()
