"""Bisect a very large history with merges, and measure the harness's own time and memory."""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import subprocess
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import bisector
from bisector.search import Search

RECIPE = """\
source: {repo: repo, good: good, bad: main}
build:
  steps: ['cp state "$PREFIX"; echo $COMMIT > "$PREFIX/commit"']
probes:
  check: {command: 'grep -q ok "$PREFIX/state"'}
"""


def write(repo: Path, commits: int) -> None:
    """Side branches of 1 to 12 commits, each merged into the trunk. One commit breaks it."""
    rng = Random(0)
    culprit = rng.randrange(commits // 4, commits // 2)
    stream: list[str] = []
    bad = [False]

    def add(*parents: int) -> int:
        mark = len(bad)
        bad.append(any(bad[p] for p in parents) or (mark >= culprit and not broken))
        broken.extend([mark] * (bad[mark] and not broken))
        stream.append(f"commit refs/heads/main\nmark :{mark}\n")
        stream.append(f"committer B <b@example.org> {10**9 + mark} +0000\ndata 0\n")
        stream.extend(f"{'merge' if n else 'from'} :{p}\n" for n, p in enumerate(parents))
        if not parents or bad[mark] != bad[parents[0]]:
            stream.append(f"M 100644 inline state\ndata 2\n{'no' if bad[mark] else 'ok'}\n")
        return mark

    broken: list[int] = []
    trunk = [add()]
    while len(bad) < commits:
        tip = rng.choice(trunk[-6:])
        for _ in range(rng.randint(1, 12)):
            tip = add(tip)
        trunk.append(add(trunk[-1], tip))
    stream.append(f"reset refs/tags/good\nfrom :1\nreset refs/tags/culprit\nfrom :{broken[0]}\n")
    subprocess.run(["git", "init", "-qb", "main", repo], check=True)
    text = "".join(stream).encode()
    subprocess.run(["git", "-C", repo, "fast-import", "--quiet"], input=text, check=True)


def measure(root: Path, commits: int) -> None:
    choices: list[float] = []
    builds: list[float] = []
    choose = Search.next

    def timed(*args: object) -> object:
        started = time.monotonic()
        step = choose(*args)
        choices.append(time.monotonic() - started)
        return step

    def note(event: bisector.Event) -> None:
        builds.extend([time.monotonic()] * event.text.startswith("building"))

    started = time.monotonic()
    with patch.object(Search, "next", timed):
        recipe = bisector.load_recipe(root / "recipe.yaml")
        result = bisector.bisect(recipe, bisector.Options(root / "work"), note)
    truth = subprocess.check_output(["git", "-C", root / "repo", "rev-parse", "culprit"], text=True)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(
        f"| {commits} | {'right' if result.culprit == truth.strip() else result.status} "
        f"| {builds[0] - started:.1f} s | {max(choices):.2f} s | {memory} MiB "
        f"| {result.builds} | {result.seconds:.0f} s |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", type=int, nargs="*", default=[50_000, 500_000])
    sizes = parser.parse_args().commits
    print("| commits | answer | to the first build | slowest choice | memory | builds | in all |")
    print("|--:|---|--:|--:|--:|--:|--:|", flush=True)
    for commits in sizes:
        with TemporaryDirectory() as name:
            root = Path(name)
            (root / "recipe.yaml").write_text(RECIPE)
            for job, folder in ((write, root / "repo"), (measure, root)):
                # Each in a process of its own, so that the memory is the bisection's alone.
                process = multiprocessing.Process(target=job, args=(folder, commits))
                process.start()
                process.join()


if __name__ == "__main__":
    main()
