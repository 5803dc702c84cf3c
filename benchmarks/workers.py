"""The clean trial on several Dask workers, with builds that only wait; and the same, simulated."""

import argparse
import json
import subprocess
import sys
import time
from math import ceil, log
from pathlib import Path
from random import Random
from statistics import mean
from tempfile import TemporaryDirectory

from bisector.model import BuildRuns, Kind, Observation, Symptom
from bisector.search import Conclusion, Costs, Graph, Search, Settings

COMMITS = 300
TRIALS = Path(__file__).with_name("trials") / "trials.py"


def ideal(workers: int) -> int:
    """Rounds of builds to cut the range down to one commit, with no ends and no confirming."""
    return ceil(log(COMMITS, workers + 1))


def measured(workers: int, seconds: float) -> str:
    with TemporaryDirectory() as scratch:
        root = Path(scratch, "trial")
        write = [sys.executable, TRIALS, "--write", root, "--scenarios", "clean"]
        subprocess.run(write, check=True, stdout=subprocess.DEVNULL)
        world = json.loads((root / "world.json").read_text())
        (root / "world.json").write_text(json.dumps(world | {"build_seconds": seconds}))
        command = ["bisect-driver", "recipe.yaml", "--json", "--work-dir", "work"]
        started = time.monotonic()
        run = subprocess.run([*command, f"--workers={workers}"], cwd=root, capture_output=True)
        result, wall = json.loads(run.stdout), time.monotonic() - started
    return f"{wall:.0f} s, {result['builds']} builds, culprit {result['culprit'][:12]}"


def rounds(workers: int, culprit: int) -> int:
    """Every build takes one round, and runs take no time."""
    names = [str(n) for n in range(COMMITS + 1)]
    search = Search(Graph("0", zip(names[1:], names, strict=False)), Settings())
    costs, built, count = Costs(10.0, 0.05), dict[str, BuildRuns](), 0

    def probe(commit: str, clean: bool) -> None:
        run = Observation(Symptom(Kind.FAILED if int(commit) >= culprit else Kind.PASS))
        before = built[commit].observations if commit in built else ()
        built[commit] = BuildRuns(commit, clean, commit, (*before, run))

    while not isinstance(step := search.next([*built.values()], costs), Conclusion):
        known = built.get(step.commits[0])
        if known and known.clean >= step.clean:
            probe(known.commit, known.clean)
            continue
        forecast, count = search.forecast([*built.values()], costs), count + 1
        for commit, clean in forecast.best_set([], workers, (step.commits[0], step.clean), workers):
            probe(commit, clean or count == 1)
    assert step.candidates == (str(culprit),)
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", default="1,3,7,15", help="to run")
    parser.add_argument("--simulate", default="1,3,7,15,100")
    parser.add_argument("--build-seconds", type=float, default=10)
    args = parser.parse_args()
    for workers in map(int, filter(None, args.workers.split(","))):
        best = ideal(workers) * args.build_seconds
        print(f"{workers} workers: {measured(workers, args.build_seconds)}; ideal {best:.0f} s")
    for workers in map(int, filter(None, args.simulate.split(","))):
        counts = [rounds(workers, culprit) for culprit in Random(0).sample(range(1, COMMITS), 20)]
        print(f"{workers} workers, simulated: {mean(counts):.1f} rounds; ideal {ideal(workers)}")


if __name__ == "__main__":
    main()
