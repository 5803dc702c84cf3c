"""Make real upgrades in a private Debian root, and triage each as an ordinary user.

This needs root, for dpkg inside the root. Each case starts from the root that the last one left.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from benchmarks.planting import mirror

HERE = Path(__file__).resolve().parent
SUITES = ("bookworm", "trixie", "sid", "experimental")
APT = "apt-get -qy --no-install-recommends --allow-downgrades -o Dpkg::Options::=--force-unsafe-io"
BUILD = f"python3 {HERE}/applications/rocm_build.py {HERE}/faults/image.cl"
ROCM = "rocm-opencl-icd libamd-comgr3 libhsa-runtime64-1"
CASES = {
    "mesa": (
        "true",
        f"{APT} -t trixie dist-upgrade mesa-opencl-icd",
        "RUSTICL_ENABLE=llvmpipe",
        ["--probe", f"{HERE}/faults/constant_size.py"],
    ),
    "header": (
        f"{APT} -t trixie install rocm-opencl-icd libclang-common-17-dev",
        "apt-mark hold rocm-opencl-icd libamd-comgr2 libhsa-runtime64-1 libhsakmt1 mesa-opencl-icd"
        f" && {APT} -t sid --with-new-pkgs upgrade libclang-common-17-dev-",
        "",
        ["--run", BUILD],
    ),
    "comgr": (
        f"apt-mark unhold dpkg $(apt-mark showhold) && {APT} -t experimental install {ROCM}",
        f"{APT} -t sid install {' '.join(f'{name}/sid' for name in ROCM.split())} mesa-opencl-icd-"
        f" && {APT} -t sid dist-upgrade",
        "",
        ["--run", BUILD],
    ),
}
"""For each: what makes it work, what breaks it, and triage's variables and flags."""


def inside(folder, script, **keywords):
    shared = [HERE.parent, Path(sys.prefix), folder / "home"]
    binds = [word for path in shared for word in ("--bind", path, path)]
    command = ["bwrap", "--bind", folder / "root", "/", "--dev-bind", "/dev", "/dev", *binds]
    command += ["--bind", "/proc", "/proc", "--ro-bind", "/sys", "/sys", "--chdir", folder / "home"]
    command += ["--cap-add", "ALL", "--setenv", "DEBIAN_FRONTEND", "noninteractive"]
    return subprocess.run([*command, "sh", "-c", script], **keywords)


def make_root(folder):
    """The harness keeps this machine's Python, since the root's changes with each upgrade."""
    root, python = folder / "root", folder / "home" / "python"
    packages = "python3,bubblewrap,ca-certificates,mesa-opencl-icd,libsqlite3-0,gcc,libc6-dev"
    make = ["mmdebstrap", "--variant=apt", f"--include={packages}", "bookworm", root, mirror()]
    subprocess.run(make, check=True)
    for settings in ("/etc/hosts", *map(str, Path("/etc/apt/apt.conf.d").glob("*proxy*"))):
        shutil.copy(settings, f"{root}{settings}")
    (root / "etc/apt/sources.list").write_text(
        "".join(f"deb {mirror()} {s} main\n" for s in SUITES)
    )
    (root / "etc/dpkg/dpkg.cfg.d/no-manuals").write_text("path-exclude=/usr/share/man/*\n")
    (root / "etc/apt/apt.conf.d/any-age").write_text('Acquire::Check-Valid-Until "false";\n')
    shutil.copytree(sysconfig.get_path("stdlib"), python / "lib" / f"python3.{sys.version_info[1]}")
    (python / "bin").mkdir()
    shutil.copy(os.path.realpath(sys.executable), python / "bin/python")
    for path in (HERE.parent, Path(sys.prefix), folder / "home"):  # bubblewrap would close these.
        Path(f"{root}{path}").mkdir(parents=True, exist_ok=True)
    (folder / "home").chmod(0o777)
    inside(folder, "apt-get -q update", check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cases", default=",".join(CASES))
    parser.add_argument("--again", action="store_true", help="only triage, on the root as it is")
    args = parser.parse_args()
    folder = args.folder.resolve()
    if not (folder / "root").exists():
        (folder / "home").mkdir(parents=True)
        make_root(folder)
    for name in args.cases.split(","):
        works, breaks, variables, flags = CASES[name]
        if not args.again:
            script = f"{works} && : > /var/log/dpkg.log && {breaks}"
            inside(folder, script, check=True, stdout=subprocess.DEVNULL)
        path = f"{HERE.parent}:{sysconfig.get_path('purelib')}"
        nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=-all"
        command = shlex.join(["triage", *flags, "--work-dir", name, "--json"])
        script = f"{nobody} env HOME=$PWD PYTHONPATH={path} {variables} python/bin/python -B -m"
        shutil.rmtree(folder / "home" / name, ignore_errors=True)
        found = json.loads(
            inside(folder, f"{script} bisector {command}", stdout=subprocess.PIPE).stdout
        )
        packages = [f"{p['name']} {p['good']} -> {p['bad']}" for p in found.get("packages", ())]
        print(f"{name}: {found.get('status')} in {found.get('runs')} runs: {packages}", flush=True)
        (folder / f"{name}.json").write_text(json.dumps(found, indent=1))


if __name__ == "__main__":
    main()
