"""Bisections under seeded faults: `kill -9` at any moment, a full disk, and damaged stored files.

Each must name the right commit, lose no stored observation, leave no process, and leave the
user's clone as it was.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil

from tests.helpers import Project, snapshot


def observations(work: Path) -> set[tuple[int, str]]:
    """From a copy, so that the harness finds the journal just as the fault left it."""
    with TemporaryDirectory() as scratch, suppress(sqlite3.OperationalError):
        for file in work.glob("journal.sqlite*"):
            shutil.copy(file, scratch)
        with closing(sqlite3.connect(f"{scratch}/journal.sqlite")) as journal:
            return set(journal.execute("SELECT id, record FROM observations"))
    return set()


def kill(rng: Random, command: list[str], work: Path) -> bool:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as harness:
        for _ in range(rng.randrange(6)):
            harness.stderr.readline()
        time.sleep(rng.uniform(0, 0.3))
        harness.kill()
    return harness.returncode == -9


def full_disk(rng: Random, command: list[str], work: Path) -> bool:
    """The work directory moves to a small file system, and comes back with what the run left."""
    work.mkdir(exist_ok=True)
    used = sum(
        4096 + file.lstat().st_size // 4096 * 4096 for file in work.rglob("*") if not file.is_dir()
    )
    outside = work.with_name("outside")
    script = (
        'cp -a "$0/." "$1" && w=$1 && shift && "$@"; s=$?; rm -rf "$0"; cp -a "$w" "$0"; exit $s'
    )
    work.rename(outside)
    work.mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(used + rng.randrange(20, 700) * 1024)]
    run = subprocess.run(
        [*small, "--tmpfs", work, "sh", "-c", script, outside, work, *command],
        capture_output=True,
        text=True,
    )
    work.rmdir()
    outside.rename(work)
    assert "Traceback" not in run.stderr and run.returncode in (0, 2), run.stderr[-600:]
    return run.returncode == 2


def damage(rng: Random, command: list[str], work: Path) -> bool:
    kill(rng, command, work)
    files = sorted([*work.glob("store/objects/*"), *work.glob("prefix/*")])
    for file in rng.sample(files, min(len(files), 4)):
        how = rng.choice(["remove", "empty", "swap"])
        content = file.read_bytes()
        file.unlink()
        if how != "remove":  # a swap makes a bad build look good, or a good one bad
            swapped = {b"ok\n": b"bad\n", b"bad\n": b"ok\n"}.get(content, content[::-1])
            file.write_bytes(swapped if how == "swap" else b"")
    return bool(files)


def trial(seed: int) -> Counter[str]:
    rng, counts = Random(seed), Counter[str]()
    size = rng.randrange(6, 20)
    culprit = rng.randrange(1, size)
    with TemporaryDirectory() as scratch:
        p = Project(Path(scratch), "ok " * culprit + "bad " * (size - culprit))
        command = ["bisect-driver", *map(str, p.arguments("--json"))]
        before, stored = snapshot(p.repo), set()
        try:
            for fault in rng.choices([kill, full_disk, damage], k=rng.randrange(1, 3)):
                counts[fault.__name__] += fault(rng, command, p.work)
                counts["lost observations"] += len(stored - (stored := observations(p.work)))
            run = subprocess.run(command, capture_output=True, text=True)
            result = json.loads(run.stdout)
            assert "error" not in result, result["error"]
        except (AssertionError, ValueError) as error:
            print(f"seed {seed}: {error}", flush=True)
            return counts + Counter(["no answer"])
        verdict = "right" if result["culprit"] == p.commits[culprit] else "wrong"
        counts[verdict if result["culprit"] else "no answer"] += 1
        counts["lost observations"] += len(stored - observations(p.work))
        counts["changed clones"] += snapshot(p.repo) != before
        environments = (each.info["environ"] or {} for each in psutil.process_iter(["environ"]))
        counts["processes left"] += sum(
            e.get("BISECT_DRIVER_OWNER") == str(p.work) for e in environments
        )
    if counts["right"] != 1:
        print(f"seed {seed}: {result['status']}: {result['reason']}", flush=True)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        total = sum(
            pool.map(trial, range(args.first_seed, args.first_seed + args.trials)), Counter()
        )
    print("faults that struck:", {name: total[name] for name in ("kill", "full_disk", "damage")})
    harms = ["wrong", "no answer", "lost observations", "processes left", "changed clones"]
    print({name: total[name] for name in ("right", *harms)})
    raise SystemExit(any(total[name] for name in harms))


if __name__ == "__main__":
    main()
