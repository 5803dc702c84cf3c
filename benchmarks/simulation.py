"""Play many simulated searches, and count the endings that exclude the guilty.

python -m benchmarks.simulation --runs 100000
python -m benchmarks.simulation --runs 20000 --three
python -m benchmarks.simulation --runs 12000 --without-each-check
python -m benchmarks.simulation --show 7364
"""

import argparse
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from bisector.bisecting import gate
from tests.simulation.play import play, play_three, without
from tests.simulation.tester import Endless


def _ending(play_one, number):
    try:
        played = play_one(number)
    except Endless:
        return "any", "endless", ()
    return "steady" if played.world.is_steady else "flaky", played.outcome, played.names


def count(play_one, numbers, jobs):
    counts = Counter()
    with ProcessPoolExecutor(jobs) as pool:
        endings = pool.map(partial(_ending, play_one), numbers, chunksize=100)
        for number, (probe, outcome, names) in zip(numbers, endings, strict=True):
            counts[probe, outcome] += 1
            if outcome in ("wrong", "endless"):
                print(f"{outcome}: {number}, {probe}, {' '.join(names)}", flush=True)
    for (probe, outcome), total in sorted(counts.items()):
        print(f"{probe} {outcome}: {total}")


def take_out_each_check(runs):
    for check in gate.CHECKS:
        for number in range(runs):
            with without(check):
                played = play(number)
            if played.outcome == "wrong" and play(number).outcome != "wrong":
                print(f"{check.__name__}: {number} is wrong, {' '.join(played.names)}", flush=True)
                break
        else:
            print(f"{check.__name__}: no wrong ending in {runs} runs", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the number of the first search")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--without-each-check", action="store_true")
    parser.add_argument("--show", type=int, metavar="NUMBER", help="print one search")
    parser.add_argument("--three", action="store_true", help="give each three disturbances")
    args = parser.parse_args()
    play_one = play_three if args.three else play
    if args.show is not None:
        print(play_one(args.show))
    elif args.without_each_check:
        take_out_each_check(args.runs)
    else:
        count(play_one, range(args.first, args.first + args.runs), args.jobs)


if __name__ == "__main__":
    main()
