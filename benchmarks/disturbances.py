"""Bisect small real histories under a random mix of disturbances, and count the wrong answers.

The disturbances are an edited probe, an outage, a reverted culprit, a `git describe` stamp with
empty commits, a merged unrelated history, and a file that is read from the source at run time.
"""

import argparse
import os
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import TypeVar

import yaml

import bisector

T = TypeVar("T")
_GIT = ["git", "-c", "user.name=Trial", "-c", "user.email=trial@example.org"]


@dataclass(frozen=True)
class Mix:
    commits: int
    culprit: int
    earlier_probe: int | None
    """A first bisection looks for another fault, which comes at this commit."""
    outage: tuple[int, int] | None
    """The first run that fails on every build, and how many do."""
    reverted: tuple[int, int] | None
    """The commits that bring the same symptom earlier, and that revert it."""
    stamped: bool
    merge_after: int | None
    reads_source: bool


def random_mix(rng: Random) -> Mix:
    def now_and_then(value: T) -> T | None:
        return value if rng.random() < 0.4 else None

    commits = rng.randint(5, 10)
    culprit = rng.randrange(1, commits)
    first, second = sorted(rng.sample(range(1, culprit), 2)) if culprit > 2 else (0, 0)
    return Mix(
        commits,
        culprit,
        earlier_probe=now_and_then(rng.randrange(1, commits)),
        outage=now_and_then((rng.randint(1, 20), rng.randint(1, 8))),
        reverted=now_and_then((first, second)) if first else None,
        stamped=rng.random() < 0.4,
        merge_after=now_and_then(rng.randrange(commits - 1)),
        reads_source=rng.random() < 0.4,
    )


def _write_history(repo: Path, mix: Mix) -> list[str]:
    def git(*args: str) -> str:
        run = subprocess.run([*_GIT, *args], cwd=repo, check=True, capture_output=True, text=True)
        return run.stdout.strip()

    repo.mkdir()
    git("init", "-qb", "main")
    hashes: list[str] = []
    for n in range(mix.commits):
        broken, undone = mix.reverted or (0, 0)
        files = {
            "a": n >= mix.culprit,
            "b": broken <= n < undone,
            "other": n >= (mix.earlier_probe or 0),
        }
        for name, is_bad in files.items():
            (repo / name).write_text("bad\n" if is_bad else "ok\n")
        if not mix.stamped:
            (repo / "number").write_text(f"{n}\n")
        git("add", "-A")
        says = f"This reverts commit {hashes[broken]}." if n and n == undone else "Change"
        git("commit", "-q", "--allow-empty", "-m", f"{says} {n}")
        hashes.append(git("rev-parse", "HEAD"))
        if n == mix.merge_after:
            foreign = git(
                "commit-tree", "-m", "Theirs", git("hash-object", "-wt", "tree", os.devnull)
            )
            for _ in range(4):
                foreign = git("commit-tree", "-m", "Theirs", "-p", foreign, f"{foreign}^{{tree}}")
            git("merge", "-q", "--allow-unrelated-histories", "-m", "Merge", foreign)
    git("tag", "v1", hashes[0])
    return hashes


def outcome(mix: Mix, root: Path) -> str:
    """Bisect under the mix, and say `right`, `wrong`, or how it ended without a culprit."""
    hashes = _write_history(root / "repo", mix)
    steps = ['echo "$SOURCE_DIR" > "$PREFIX/where"']
    if not mix.reads_source:
        steps = ['echo "$PREFIX" > "$PREFIX/where"; cp * "$PREFIX"; true']
    if mix.stamped:
        steps.append('git describe --tags --always > "$PREFIX/stamp"')
    recipe = {
        "source": {"repo": "repo", "good": hashes[0], "bad": "main"},
        "build": {"steps": ["; ".join(steps)]},
        "probes": {"check": {"command": "cd tests && . ./run"}},
    }
    (root / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    (root / "tests").mkdir()

    def bisect(files: str, outage: tuple[int, int] | None) -> bisector.Result:
        first, count = outage or (0, 0)
        (root / "tests/run").write_text(
            'fail() { echo "FAIL on $(cat "$PREFIX/stamp" 2>/dev/null || echo it)"; exit 1; }\n'
            "echo >> runs; k=$(wc -l < runs)\n"
            f"[ $k -ge {first} -a $k -lt {first + count} ] && fail\n"
            f'for f in {files}; do grep -qs ok "$(cat "$PREFIX/where")/$f" || fail; done\n'
        )
        (root / "tests/runs").write_text("")
        options = bisector.Options(root / "work")
        return bisector.bisect(bisector.load_recipe(root / "recipe.yaml"), options)

    if mix.earlier_probe:
        bisect("other", None)
    try:
        result = bisect("a b", mix.outage)
    except bisector.SetupError:
        return "stopped"
    if result.culprit is None:
        return str(result.status)
    return "right" if result.culprit == hashes[mix.culprit] else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=500)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    counts: Counter[str] = Counter()
    for seed in range(args.first, args.first + args.histories):
        mix = random_mix(Random(seed))
        with TemporaryDirectory() as root:
            ending = outcome(mix, Path(root))
        counts[ending] += 1
        if ending != "right" or counts.total() % 25 == 0:
            print(seed, ending, mix, dict(counts), flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main()
