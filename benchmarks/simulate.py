"""Search thousands of simulated histories, and print how right, how dear and how sure it was."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from random import Random
from statistics import mean

from benchmarks.trials import histories
from benchmarks.trials.histories import Fault, History, linear, pick
from benchmarks.worlds import World
from bisector.search import Costs, Settings


def planted(rng: Random, rate: float, history: History | None = None) -> History:
    history = history or linear(rng, commits=rng.choice([20, 100, 300, 1000]))
    return history.plant("wrong", pick(rng, history), rate)


def beside(history: History, *faults: Fault) -> History:
    history.faults += faults
    return history


def any_rate(rng: Random) -> World:
    return World(planted(rng, rng.uniform(0.08, 1)), rng, reproducible=False)


def flaky_merges(rng: Random) -> World:
    return World(planted(rng, rng.uniform(0.2, 1), histories.branchy(rng)), rng)


def flaky_fix(rng: Random) -> World:
    history = histories.fix(rng)
    history.faults[0].rate = rng.uniform(0.2, 0.9)
    return World(history, rng)


def any_noise(rng: Random) -> World:
    background = Fault("wrong", 0, rate=rng.uniform(0.01, 0.1))
    return World(beside(planted(rng, rng.uniform(0.4, 1)), background), rng)


def stray_crash(rng: Random) -> World:
    stray = Fault("crash", 0, rate=rng.uniform(0.02, 0.25))
    return World(beside(planted(rng, rng.uniform(0.3, 1)), stray), rng)


def flaky_stale(rng: Random) -> World:
    history = histories.stale(rng)
    history.faults[0].rate = rng.uniform(0.3, 0.9)
    return World(history, rng, reproducible=False)


def worsening(rng: Random) -> World:
    """Fails some of the time from the culprit on, and always from a later commit on."""
    history = linear(rng).plant("wrong", rng.randrange(1, 200), rng.uniform(0.4, 0.7))
    return World(beside(history, Fault("wrong", rng.randrange(220, 300))), rng)


def no_culprit(rng: Random) -> World:
    """Every commit is equally flaky, so any name is a wrong one."""
    return World(beside(linear(rng), Fault("wrong", 0, rate=rng.uniform(0.1, 0.7))), rng)


def drifting(rng: Random) -> World:
    return World(histories.slow(rng), rng, drift=0.01)


def sparse_slow(rng: Random) -> World:
    history = linear(rng, unused=0.6)
    history.noise = 0.04
    return World(history.plant("slow", pick(rng, history), rate=rng.uniform(0.06, 0.3)), rng)


def outliers(rng: Random) -> World:
    return World(histories.slow(rng), rng, outliers=0.05)


def drift_alone(rng: Random) -> World:
    """The machine's speed wanders and no commit is slower, so any name is a wrong one."""
    history = linear(rng)
    history.noise = 0.02
    return World(history, rng, drift=0.02)


def _trial(scenario: histories.Scenario, rng: Random) -> World:
    return World(scenario(rng), rng)


KINDS: dict[str, Callable[[Random], World]] = {
    name: partial(_trial, scenario) for name, scenario in histories.SCENARIOS.items()
} | {
    kind.__name__.replace("_", "-"): kind
    for kind in (
        any_rate, flaky_merges, flaky_fix, any_noise, stray_crash, flaky_stale,
        worsening, no_culprit, drifting, sparse_slow, outliers, drift_alone,
    )
}  # fmt: skip


def play(args: argparse.Namespace, kind: str, number: int) -> tuple[str, float, int, int, int]:
    world = KINDS[kind](Random(f"{args.seed}:{kind}:{number}"))
    if args.git:
        return world.git_bisect(args.git), 1.0, world.builds, world.runs, world.rebuilds
    conclusion = world.search(Costs(args.build, args.run), Settings(confidence=args.confidence))
    confidence = conclusion.confidence or 0.0
    return world.judge(conclusion), confidence, world.builds, world.runs, world.rebuilds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", default=",".join(KINDS))
    parser.add_argument("--histories", type=int, default=200, help="of each kind")
    parser.add_argument("--confidence", type=float, default=0.995)
    parser.add_argument("--build", type=float, default=60, help="seconds for a build")
    parser.add_argument("--run", type=float, default=2, help="seconds for a probe run")
    parser.add_argument(
        "--git", type=int, metavar="N", help="halve as git does, with up to N runs of each build"
    )
    parser.add_argument("--seed", default="0")
    parser.add_argument("--jobs", type=int)
    args = parser.parse_args()
    print("| kind | right | wrong | no answer | builds | probe runs | cost | rebuilds |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    answers = []
    with ProcessPoolExecutor(args.jobs) as pool:
        for kind in args.kinds.split(","):
            rows = list(pool.map(partial(play, args, kind), range(args.histories), chunksize=5))
            answers += [row for row in rows if row[0] != "silent"]
            count = Counter(row[0] for row in rows)
            builds, runs, rebuilds = (mean(row[n] for row in rows) for n in (2, 3, 4))
            print(
                f"| {kind} | {count['right']} | {count['wrong']} | {count['silent']} "
                f"| {builds:.1f} | {runs:.0f} | {builds + runs / 30:.1f} | {rebuilds:.1f} |",
                flush=True,
            )
    if args.git:
        return
    print("\n| stated confidence | answers | expected wrong | wrong |\n|---|--:|--:|--:|")
    for low, high in ((0, 0.995), (0.995, 0.999), (0.999, 1.01)):
        rows = [row for row in answers if low <= row[1] < high]
        wrong = sum(row[0] == "wrong" for row in rows)
        expected = sum(1 - row[1] for row in rows)
        print(f"| {low} to {min(high, 1)} | {len(rows)} | {expected:.1f} | {wrong} |")


if __name__ == "__main__":
    main()
