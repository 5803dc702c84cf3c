"""Time bisect-driver against two `git bisect run` scripts on real PoCL, each from cold caches.

Both scripts run the shipped recipe's own steps and the same probe, and skip what does not build
or crashes. One builds from nothing each time. The other builds incrementally, through ccache.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import time
from functools import partial
from pathlib import Path

import bisector
from bisector.building.compilers import ccache_variables
from bisector.process import System

SCRIPT = """\
echo >> "$COUNT"
rm -rf "$PREFIX" {also}
{steps}
bisect-driver probe {probe} --icd "$PREFIX/lib/libpocl.so" > "$PREFIX/verdict" && exit 0
grep -qE "^({symptoms})" "$PREFIX/verdict" && exit 1
exit 125
"""


def with_git(
    repo: Path, work: Path, branch: str, probe: str, *, clean: bool
) -> tuple[str | None, int]:
    recipe = bisector.load_recipe("pocl")
    work.mkdir(parents=True)
    source = work / "source"
    subprocess.run(["git", "clone", "-q", repo, source], check=True)
    env = os.environ | recipe.variables | {"JOBS": str(os.cpu_count())}
    places = {"BUILD_DIR": "build", "PREFIX": "prefix", "COUNT": "count", "XDG_CACHE_HOME": "cache"}
    env |= {name: str(work / place) for name, place in places.items()}
    env |= {} if clean else ccache_variables(work / "cache", System(), env["PATH"])
    steps = "\n".join(f"sh -c {shlex.quote(step)} || exit 125" for step in recipe.spec.build.steps)
    symptoms = "crash" if branch == "crash" else "wrong-result|failed"
    also = '"$BUILD_DIR"' * clean
    script = SCRIPT.format(also=also, steps=steps, probe=shlex.quote(probe), symptoms=symptoms)
    (work / "script").write_text(script)
    git = ["git", "-C", str(source), "bisect"]
    subprocess.run([*git, "start", f"origin/{branch}", "good"], check=True, capture_output=True)
    run = subprocess.run([*git, "run", "sh", work / "script"], env=env, capture_output=True)
    named = re.search(rb"^(\w{40}) is the first", run.stdout, re.MULTILINE)
    return named and named[1].decode(), len((work / "count").read_text())


def with_bisect_driver(repo: Path, work: Path, branch: str, probe: str) -> tuple[str | None, int]:
    command = ["bisect-driver", "recipes/pocl.yaml", "--repo", repo, "--good", "good", "--json"]
    command += ["--bad", branch, "--probe", probe]
    run = subprocess.run([*command, "--work-dir", work], stdout=subprocess.PIPE)
    result = json.loads(run.stdout)
    return result["culprit"], result["builds"]


def main() -> None:
    tools = {
        "bisect-driver": with_bisect_driver,
        "git-incremental": partial(with_git, clean=False),
        "git-clean": partial(with_git, clean=True),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="from benchmarks.pocl_history or pocl_culprits")
    parser.add_argument("work", type=Path, help="a directory to make")
    parser.add_argument("--tools", default=",".join(tools))
    parser.add_argument("--branch", default="main")
    parser.add_argument("--probe", default="vector-add", help="a name, or an absolute path")
    args = parser.parse_args()
    repo = args.repo.resolve()
    tag = f"culprit-{args.branch}"
    truth = subprocess.check_output(["git", "-C", repo, "rev-parse", tag], text=True)
    print("| tool | answer | builds | seconds |\n|---|---|--:|--:|")
    for name in args.tools.split(","):
        started = time.monotonic()
        named, builds = tools[name](repo, args.work.resolve() / name, args.branch, args.probe)
        answer = "right" if named == truth.strip() else "wrong" if named else "none"
        print(f"| {name} | {answer} | {builds} | {time.monotonic() - started:.0f} |", flush=True)


if __name__ == "__main__":
    main()
