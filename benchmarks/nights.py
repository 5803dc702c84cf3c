"""Thirty nights of hunts on the teaching driver, with all that can go wrong on the way."""

import argparse
import json
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from bisector.demo.cases import CASES, DemoCase
from bisector.demo.history import write_history

RECIPE = """\
name: teaching
source: {repo: driver}
build:
  steps:
    - mkdir "$PREFIX/lib"
    - cc -shared -fPIC -fvisibility=hidden src/*.c -o "$PREFIX/lib/libteaching.so" -ldl
driver: {library: lib/libteaching.so}
hunt: {threshold: 25%}
probes:
  vector-add: vector-add
  fp-contract: fp-contract
  host-ptr: host-ptr
  bandwidth: bandwidth
  flaky: {command: 'test $(od -An -N1 -tu1 /dev/urandom) -ge 64'}
"""
BATCHES = CASES["vector-add"].edits[23]
TYPO = CASES["vector-add"].edits[14]
POINTERS = replace(CASES["never-worked"].edits[0], subject="Align host pointers")
# For each day: its commits, with the probes that each is to be reported for.
DAYS = {
    4: [(BATCHES, "vector-add, host-ptr"), (CASES["precision"].edits[20], "fp-contract")],
    9: [(BATCHES.undone("Run the last work-items too"), "fix of vector-add, fix of host-ptr")],
    13: [(CASES["slowdown"].edits[17], "bandwidth")],
    17: [(TYPO, "broken")],
    19: [(TYPO.undone("Fix the build"), "")],
    26: [(POINTERS, "host-ptr")],
}
FORCE_PUSH_DAY = 22
KILL_DAY = 26
DAYS_WITHOUT_COMMITS = (7, 15, 29)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="to make; the dashboard ends up in its `work`")
    folder = parser.parse_args().folder.resolve()
    (repo := folder / "driver").mkdir(parents=True)
    write_history(DemoCase("", "", {}), repo)
    (folder / "recipe.yaml").write_text(RECIPE)

    def git(*args: str) -> str:
        identity = ["-c", "user.name=Demo", "-c", "user.email=demo@example.org"]
        return subprocess.check_output(["git", "-C", repo, *identity, *args], text=True).strip()

    def commit_something_harmless(day: int) -> None:
        with (repo / "src/icd.c").open("a") as file:
            print(f"int mark_{day}_{time.monotonic_ns()};", file=file)
        git("commit", "-qam", f"Add a mark on day {day}")

    planted, reported = [], []
    hunt = ["bisect-driver", "hunt", "recipe.yaml", "--work-dir", "work", "--json"]
    for day in range(1, 31):
        if day == FORCE_PUSH_DAY:
            git("reset", "-q", "--hard", "HEAD~2")
        for edit, probes in DAYS.get(day, ()):
            commit_something_harmless(day)
            file = repo / "src" / edit.file
            file.write_text(file.read_text().replace(edit.old, edit.new))
            git("commit", "-qam", edit.subject)
            planted += [(probe, git("rev-parse", "HEAD")) for probe in probes.split(", ") if probe]
        if day not in DAYS_WITHOUT_COMMITS:
            commit_something_harmless(day)
        if day == KILL_DAY:
            with subprocess.Popen(hunt, cwd=folder, stderr=subprocess.PIPE, text=True) as killed:
                next(line for line in killed.stderr if "to search" in line)
                killed.kill()
            print(f"night {day}: killed as it began to bisect")
            continue
        run = subprocess.run(hunt, cwd=folder, capture_output=True)
        night = json.loads(run.stdout)
        news = [(r["probe"], r["culprit"]) for r in night["regressions"]]
        news += [(f"fix of {r['probe']}", r["culprit"]) for r in night["fixes"]]
        news += [(f"machine: {r['probe']}", None) for r in night["machine_changes"]]
        if night["broken"]:
            news.append(("broken", night["broken"]["culprit"]))
        reported += news
        cost = f"{night['builds']} builds, {night['runs']} runs"
        print(
            f"night {day}: exit {run.returncode}, {cost}", *(name for name, _ in news), flush=True
        )
    right = sum(reported.count(each) == 1 for each in planted)
    false = [each for each in reported if each not in planted]
    print(f"{right} of {len(planted)} reported once with the right commit; other reports: {false}")
    if right < len(planted) or false:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
