"""Time `--capture` against `git bisect run`, with an application that takes about a minute.

The driver is the demo's, with a longer history. git's script builds it and runs the application.
It takes the two ends on trust, and does not confirm its answer.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from bisector.demo import CASES
from bisector.demo.cases import DemoCase
from bisector.demo.history import write_history

_APPLICATION = """
import os, sys
os.environ["PYOPENCL_NO_CACHE"] = "1"  # The teaching driver has no program binaries to cache.
import numpy as np, pyopencl as cl
open(sys.argv[1], "a").write("run\\n")
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, '''
kernel void relax(global float *x) {
    float value = x[get_global_id(0)];
    for (int n = 0; n < 2000; n++) value = 0.999f * value + 0.001f;
    x[get_global_id(0)] = value;
}
kernel void finish(global float *x) { x[get_global_id(0)] += 1; }
''').build()
values, relax = np.zeros(4096, "f4"), program.relax
data = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
for _ in range(int(sys.argv[2])):
    relax(queue, (4096,), None, data)
program.finish(queue, (4000,), None, data)
cl.enqueue_copy(queue, values, data)
sys.exit(0 if values[:4000].min() > 1.5 else "error: the result fails validation")
"""
_BUILD = 'cc -shared -fPIC -fvisibility=hidden src/*.c -o "$PREFIX/libteaching.so" -ldl'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a directory to make")
    parser.add_argument("--commits", type=int, default=653, help="as from PoCL v3.1 to v5.0")
    parser.add_argument("--launches", type=int, default=3400)
    args = parser.parse_args()
    work = args.work.resolve()
    repo, runs = work / "driver", work / "runs"
    repo.mkdir(parents=True)
    culprit = CASES["vector-add"].edits[23]
    write_history(DemoCase("", "", {args.commits * 2 // 3: culprit}), repo, args.commits)
    (work / "application.py").write_text(_APPLICATION)
    application = f"{sys.executable} {work}/application.py {runs} {args.launches}"
    recipe = {
        "source": {"repo": "driver", "good": "v1.0", "bad": "v1.1"},
        "build": {"steps": [_BUILD]},
        "driver": {"library": "libteaching.so"},
    }
    (work / "recipe.yaml").write_text(json.dumps(recipe))
    script = (
        f"export PREFIX={work} OCL_ICD_VENDORS={work}/libteaching.so; "
        f"{_BUILD} || exit 125; {application}"
    )

    def timed(name: str, command: list[str]) -> None:
        runs.write_text("")
        started = time.monotonic()
        said = subprocess.run(command, cwd=repo, capture_output=True, text=True).stdout
        seconds, count = time.monotonic() - started, len(runs.read_text().split())
        print(f"| {name} | {culprit.subject in said} | {count} | {seconds:.0f} |", flush=True)

    print("| tool | names the culprit | application runs | seconds |\n|---|---|--:|--:|")
    ours = ["bisect-driver", str(work / "recipe.yaml"), "--run", application, "--capture"]
    timed("--capture", [*ours, "--work-dir", str(work / "work")])
    subprocess.run(["git", "bisect", "start", "v1.1", "v1.0"], cwd=repo, capture_output=True)
    timed("git bisect run, without the ends", ["git", "bisect", "run", "sh", "-c", script])


if __name__ == "__main__":
    main()
