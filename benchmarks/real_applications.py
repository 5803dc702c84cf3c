"""Capture six real applications: on one driver twice, and on one whose `sqrt` is 1% too large.

The drivers are the tag `culprit-builtin` of `benchmarks.pocl_culprits`, and its parent. The Python
that is given needs opencv-python-headless, pyclesperanto, reikna 0.9, pyFAI, silx and pyopencl.
"""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

APPLICATIONS = Path(__file__).parent.resolve() / "applications"


def built(repo, folder, commit, name):
    """Build PoCL and keep a copy, which finds its own files wherever it lies."""
    if not (folder / name).exists():
        work = folder / "work"
        command = ["bisect-driver", "test", "pocl", commit, "--repo", repo, "--work-dir", work]
        subprocess.run(command, check=True)
        shutil.copytree(work / "prefix", folder / name, symlinks=True)
    return folder / name / "lib/libpocl.so"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repo", type=Path, help="from benchmarks.pocl_culprits")
    parser.add_argument("folder", type=Path, help="for the builds and the captures")
    parser.add_argument("python", help="the Python that has the libraries")
    parser.add_argument("--only", nargs="+", help="the applications to run")
    args = parser.parse_args()
    folder = args.folder.resolve()
    good = built(args.repo, folder, "culprit-builtin~", "good")
    bad = built(args.repo, folder, "culprit-builtin", "bad")
    compiler = ["cc", APPLICATIONS / "clblast_norm.c", "-lclblast", "-lOpenCL"]
    subprocess.run([*compiler, "-o", folder / "norm"], check=True)
    python = f"{args.python} {APPLICATIONS}"
    commands = {
        "CLBlast": str(folder / "norm"),
        "OpenCV": f"OPENCV_OPENCL_DEVICE=:CPU: {python}/opencv_edges.py",
        "pyclesperanto": f"{python}/clesperanto_edges.py",
        "reikna": f"{python}/reikna_noise.py",
        "pyFAI": f"{python}/pyfai_rings.py",
        "silx": f"{python}/silx_sift.py",
    }
    for name in args.only or commands:
        for case, driver in (("twice", good), ("planted", bad)):
            output = folder / f"{name}-{case}"
            shutil.rmtree(output, ignore_errors=True)
            command = ["bisect-driver", "capture", "--run", commands[name], "--icd", driver]
            command += ["--against", good, "--output", output, "--json"]
            found = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
            launch = found["launch"] and f"{found['launch']['index']} {found['launch']['kernel']}"
            compared = f"{found['compared']} of {found['launches']}"
            print(name, case, found["status"], launch, compared, found["not_compared"], flush=True)


if __name__ == "__main__":
    main()
