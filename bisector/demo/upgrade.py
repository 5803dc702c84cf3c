"""The demo of `triage`: a real dpkg installs and upgrades packages, in a folder of their own."""

import os
import shutil
from pathlib import Path

from bisector.demo.cases import CASES, DemoCase
from bisector.demo.history import claim_for_the_demo, write_history
from bisector.errors import SetupError
from bisector.installed.package import output
from bisector.process import bubblewrap
from bisector.process.sandbox import seen_at
from bisector.storage import empty

STORY = "After an upgrade of 13 packages, a vector add leaves elements out."
_HOME = "opt/bisect-driver-demo"
_BYSTANDERS = 12
_DRIVERS = {"1.0-1": False, "1.1-1": False, "1.2-1": True, "1.3-1": True}
"""Whether each version has the fault. Only the first and the last are ever installed."""


def upgraded_machine(directory: Path, command: list[str]) -> list[str]:
    """Make the upgrade, and give a command that triages it. `command` starts `triage`."""
    if not (shutil.which("dpkg-deb") and shutil.which("cc") and bubblewrap()):
        raise SetupError("this demo needs dpkg, a C compiler named `cc`, and a working bubblewrap")
    claim_for_the_demo(directory)
    root, debs, log = empty(directory / "root"), empty(directory / "debs"), directory / "dpkg.log"
    drivers = {
        version: _driver_package(directory, version, has_fault=has_fault)
        for version, has_fault in _DRIVERS.items()
    }
    (root / "var/lib/dpkg").mkdir(parents=True)
    log.unlink(missing_ok=True)
    for version, logged in (("1.0-1", Path(os.devnull)), ("1.3-1", log)):
        others = [
            _package(directory, f"bystander{n}", version, {f"bystander{n}": version.encode()})
            for n in range(_BYSTANDERS)
        ]
        dpkg = ["dpkg", f"--root={root}", f"--log={logged}", "--force-not-root", "--force-bad-path"]
        output(*dpkg, "--force-unsafe-io", "--install", drivers[version], *others)
    variables = [f"DPKG_ADMINDIR={root}/var/lib/dpkg", f"OCL_ICD_VENDORS=/{_HOME}/teaching.icd"]
    flags = ["--probe", "vector-add", "--log", str(log), "--packages", str(debs), "--offline"]
    return seen_at({Path("/", _HOME): root / _HOME}, ["env", *variables, *command, *flags])


def _driver_package(directory: Path, version: str, *, has_fault: bool) -> Path:
    source = empty(directory / "source")
    fault = list(CASES["vector-add"].edits.values())[-1]
    write_history(DemoCase("", "", {1: fault} if has_fault else {}), source, commits=1)
    library = source / "libteaching.so"
    options = ["-shared", "-fPIC", "-fvisibility=hidden"]
    output("cc", *options, *source.glob("src/*.c"), "-o", library, "-ldl")
    files = {
        library.name: library.read_bytes(),
        "teaching.icd": f"/{_HOME}/{library.name}".encode(),
    }
    return _package(directory, "teaching-opencl-icd", version, files)


def _package(directory: Path, name: str, version: str, files: dict[str, bytes]) -> Path:
    tree = empty(directory / "package")
    for folder in (_HOME, "DEBIAN"):
        (tree / folder).mkdir(parents=True)
        (tree / folder).chmod(0o755)
    for file, content in files.items():
        (tree / _HOME / file).write_bytes(content)
    (tree / "DEBIAN/control").write_text(
        f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
        "Maintainer: Demo <demo@example.org>\nDescription: a package of the demo\n"
    )
    deb = directory / "debs" / f"{name}_{version}_all.deb"
    output("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, deb)
    return deb
