"""Capture generated applications, half of them with one wrong launch, and count the endings."""

import argparse
import shlex
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import bisector

APPLICATION = Path(__file__).parents[1] / "tests/capturing/generated.py"
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"


def captured(seed, wrong, icd=OCLGRIND):
    application = bisector.typed_probe(
        shlex.join([sys.executable, str(APPLICATION), f"{seed}", f"{wrong}"])
    )
    with TemporaryDirectory() as folder:
        return bisector.capture(application, icd, "-DGOOD", Path(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--applications", type=int, default=300)
    parser.add_argument("--icd", default=OCLGRIND)
    args = parser.parse_args()
    counts = Counter()
    for seed in range(args.applications):
        wrong = seed // 2 % 6 if seed % 2 else -1
        found = captured(seed, wrong, args.icd)
        ending = found.status + (
            " elsewhere" if found.launch and found.launch.index != wrong else ""
        )
        counts["one wrong launch" if seed % 2 else "no wrong launch", ending] += 1
        print(seed, wrong, ending, found.not_compared or "", flush=True)
    for (kind, ending), count in sorted(counts.items()):
        print(f"{kind}: {count} {ending}")


if __name__ == "__main__":
    main()
