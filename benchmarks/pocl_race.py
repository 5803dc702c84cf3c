"""Time bisect-driver against a `git bisect run` script on real PoCL, and say where the time goes.

The script runs the shipped recipe's own steps and the same probe. It builds incrementally, through
ccache, and skips what does not build. Both tools have to make one cold build first. That is timed
once, and each bisection then starts with a copy of the compiler's cache as that build left it. The
time that is printed for a bisection leaves out its own first build.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import bisector
from bisector.building.compilers import ccache_variables
from bisector.process import System

FAULTS = Path(__file__).parent.resolve() / "faults"
PROBES = {"query": str(FAULTS / "argument-count.yaml"), "builtin": "builtins"}
"""The other branches are probed with `vector-add`."""
SCRIPT = """\
date +%s.%N >> "$STARTS"
rm -rf "$PREFIX"
{steps}
[ -e "$FIRST_BUILT" ] || date +%s.%N > "$FIRST_BUILT"
bisect-driver probe {probe} --icd "$PREFIX/lib/libpocl.so" > "$PREFIX/verdict" && exit 0
grep -qE "^({symptoms})" "$PREFIX/verdict" && exit 1
exit 125
"""


def harness(repo, work, *arguments):
    command = ["bisect-driver", *arguments, "--repo", repo, "--work-dir", work, "--json"]
    with work.with_name("log").open("a") as log:
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, stderr=log).stdout)


def first_verdict(repo, work, commit):
    """Time one build and one run, from empty caches."""
    shutil.rmtree(work, ignore_errors=True)
    started = time.monotonic()
    run = harness(repo, work, "test", "pocl", commit, "--probe", "vector-add")
    seconds = time.monotonic() - started
    print(f"cold `test` of {commit}: {seconds:.0f} s, {json.dumps(run)[:100]}", flush=True)
    return seconds


def with_git(repo, work, branch, probe):
    recipe = bisector.load_recipe("pocl")
    source = work / "source"
    subprocess.run(["git", "clone", "-q", repo, source], check=True)
    env = os.environ | recipe.variables | {"JOBS": str(os.cpu_count())}
    env["LLVM_CONFIG"] = shutil.which("llvm-config-15")
    places = {"BUILD_DIR": "build", "PREFIX": "prefix", "XDG_CACHE_HOME": "cache"}
    places |= {"STARTS": "starts", "FIRST_BUILT": "first-built"}
    env |= {name: str(work / place) for name, place in places.items()}
    env |= ccache_variables(work / "cache", System(), env["PATH"])
    steps = "\n".join(f"sh -c {shlex.quote(step)} || exit 125" for step in recipe.spec.build.steps)
    symptoms = "crash" if branch == "crash" else "wrong-result|failed"
    script = SCRIPT.format(steps=steps, probe=shlex.quote(probe), symptoms=symptoms)
    (work / "script").write_text(script)
    git = ["git", "-C", str(source), "bisect"]
    subprocess.run([*git, "start", f"origin/{branch}", "good"], check=True, capture_output=True)
    run = subprocess.run([*git, "run", "sh", work / "script"], env=env, capture_output=True)
    named = re.search(rb"^(\w{40}) is the first", run.stdout, re.MULTILINE)
    starts = (work / "starts").read_text().split()
    first_build = float((work / "first-built").read_text()) - float(starts[0])
    return named and named[1].decode(), len(starts), first_build, ""


def with_bisect_driver(repo, work, branch, probe):
    result = harness(repo, work, "pocl", "--good", "good", "--bad", branch, "--probe", probe)
    queries = {
        "clean builds": ("store/index.sqlite", "builds WHERE clean"),
        "incremental builds": ("store/index.sqlite", "builds WHERE NOT clean"),
        "runs": ("journal.sqlite", "observations"),
    }
    parts = []
    for name, (file, rows) in queries.items():
        with closing(sqlite3.connect(work / file)) as database:
            query = f"SELECT count(*), total(json_extract(record, '$.seconds')) FROM {rows}"
            count, seconds = database.execute(query).fetchone()
        parts.append(f"{count} {name}: {seconds:.0f} s")
    with closing(sqlite3.connect(work / "store/index.sqlite")) as database:
        (first,) = database.execute("SELECT record FROM builds ORDER BY rowid").fetchone()
    return result["culprit"], result["builds"], json.loads(first)["seconds"], ", ".join(parts)


def race(repo, work, warm, branch):
    truth = subprocess.check_output(
        ["git", "-C", repo, "rev-parse", f"culprit-{branch}"], text=True
    )
    for tool in (with_bisect_driver, with_git):
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(warm, work, symlinks=True)
        started = time.monotonic()
        named, builds, first_build, profile = tool(
            repo, work, branch, PROBES.get(branch, "vector-add")
        )
        seconds = time.monotonic() - started - first_build
        answer = "right" if named == truth.strip() else "wrong" if named else "none"
        cells = (branch, tool.__name__, answer, f"{builds} builds", f"{seconds:.0f} s", profile)
        print(" | ".join(cells), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="from benchmarks.pocl_culprits")
    parser.add_argument("folder", type=Path, help="for the builds; its cold build is used again")
    parser.add_argument("branches", nargs="*", default=["crash", "query", "builtin", "header"])
    parser.add_argument("--three-breaks", action="store_true", help="time a cold, repaired build")
    args = parser.parse_args()
    repo, folder = args.repo.resolve(), args.folder.resolve()
    work, warm = folder / "work", folder / "warm"
    folder.mkdir(exist_ok=True)
    os.environ["XDG_CACHE_HOME"] = str(folder / "user-cache")
    if not warm.exists():
        first_verdict(repo, work, "good")
        for name in ("ccache", "opt"):
            shutil.copytree(work / "cache" / name, warm / "cache" / name)
        for name in ("bisect-driver.format", "bisect-driver.made"):
            shutil.copy(work / name, warm)
    for branch in args.branches:
        race(repo, work, warm, branch)
    if args.three_breaks:
        shutil.rmtree(folder / "user-cache", ignore_errors=True)
        first_verdict(repo, work, "three-breaks")


if __name__ == "__main__":
    main()
