"""Run probes on installed drivers, and print a table: `drivers NAME=ICD...`."""

from __future__ import annotations

import argparse
from pathlib import Path

import bisector
from bisector.shipped_files import shipped_probes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drivers", nargs="+", metavar="NAME=ICD")
    parser.add_argument("--probes", default=",".join(shipped_probes()), help="names or files")
    args = parser.parse_args()
    drivers = dict(driver.split("=", 1) for driver in args.drivers)
    print(f"| probe | {' | '.join(drivers)} |\n{'|---' * (len(drivers) + 1)}|")
    details = []
    for probe in args.probes.split(","):
        cells = []
        for name, icd in drivers.items():
            run = bisector.probe(bisector.load_probe(probe), icd).example
            cells.append(run.symptom.kind + ("" if run.metric is None else f", {run.metric:.3g}"))
            details.append(f"{name} is {run.device}")
            details += [] if run.symptom.passed else [f"{probe} on {name}: {run.symptom}"]
        print(f"| `{Path(probe).stem}` | {' | '.join(cells)} |", flush=True)
    print("", *dict.fromkeys(details), sep="\n")


if __name__ == "__main__":
    main()
