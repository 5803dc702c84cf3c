"""Pack the Python packages that a test host needs, so that the host needs no network."""

import io
import subprocess
import sys
import sysconfig
import tarfile
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import Distribution, distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from bisector.errors import SetupError
from bisector.recipe.named import digests
from bisector.text import fingerprint, plain

_NEEDED = ("numpy", "platformdirs", "psutil", "pydantic", "pyopencl", "PyYAML")
_PACKAGE = Path(__file__).parents[1]
_ERROR_CHARACTERS = 400
"""Only the end of pip's output is shown, since that has the reason for a failure."""


@dataclass(frozen=True)
class HostPython:
    """What `wire.py` says of a host, before anything is installed there."""

    version: tuple[int, int]
    abi: str | None
    machine: str
    runtimes: list[str]
    """The keys of those that it has."""

    @property
    def is_too_old(self) -> bool:
        return self.version < (3, 11)

    def __str__(self) -> str:
        return "Python {}.{}".format(*self.version)


@cache
def _distributions() -> dict[str, Distribution]:
    """Give the needed packages and all that they depend on, as installed here, by name."""
    found: dict[str, Distribution] = {}
    names = list(_NEEDED)
    for name in names:  # The list grows as dependencies are found.
        if (package := distribution(name)).name not in found:
            found[package.name] = package
            wanted = map(Requirement, package.requires or ())
            names += [r.name for r in wanted if not r.marker or r.marker.evaluate({"extra": ""})]
    return found


def _sources() -> list[Path]:
    return sorted([*_PACKAGE.rglob("*.py"), _PACKAGE / "probing" / "gpu_offer.c"])


@cache
def code_key() -> str:
    """Give a hash of bisect-driver's code, which is the same wherever this release is installed."""
    return fingerprint(
        digests(p for p in _sources() if "shipped" not in p.relative_to(_PACKAGE).parts)
    )


def runtime_key(host: HostPython) -> str:
    """Give a hash of what `runtime_archive` packs, by which a host says that it has it already."""
    versions = {name: package.version for name, package in _distributions().items()}
    return fingerprint(code_key(), versions, host.abi, host.is_too_old)[:16]


def runtime_archive(host: HostPython, interpreter: Path | None = None) -> bytes:
    """Give a tar archive of bisect-driver and the packages that it needs on the host.

    If the host's Python is like ours, the packages installed here are copied. Otherwise pip
    fetches the same versions for the host's Python. An `interpreter` is the folder of a Python
    like ours, which is then packed too, under `python`.
    """
    packages, buffer = _distributions().values(), io.BytesIO()
    wheels = all(package.files and package.read_text("WHEEL") for package in packages)
    our_abi = sysconfig.get_config_var("SOABI")
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for path in _sources():
            archive.add(path, path.relative_to(_PACKAGE.parent))
        if interpreter:
            archive.dereference = False
            archive.add(interpreter, "python", filter=_if_it_is_needed)
            archive.dereference = True
            host = replace(host, version=sys.version_info[:2], abi=our_abi)
        if wheels and host.abi == our_abi:
            for file in (file for package in packages for file in package.files or ()):
                unused = {"..", "tests", "__pycache__"}.intersection(file.parts)
                if not unused and Path(file.locate()).is_file():
                    archive.add(file.locate(), str(file))
        else:
            with TemporaryDirectory() as folder:
                _fetch([f"{name}=={distribution(name).version}" for name in _NEEDED], host, folder)
                archive.add(folder, ".")
    return buffer.getvalue()


def _if_it_is_needed(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    folders = {"include", "share", "man", "conda-meta", "__pycache__", "test", "site-packages"}
    is_unused = Path(member.name).name in folders or member.name.endswith(".a")
    return None if is_unused else member


def _fetch(requirements: list[str], host: HostPython, folder: str) -> None:
    """Have pip install wheels for the host's Python and architecture into `folder`."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
    command += ["--target", folder, "--only-binary=:all:"]
    command.append("--python-version={}.{}".format(*host.version))
    command += [f"--platform=manylinux{tag}_{host.machine}" for tag in ("_2_28", "2014")]
    run = subprocess.run([*command, *requirements], capture_output=True, errors="replace")
    if run.returncode:
        raise SetupError(
            f"pip cannot fetch the packages for the host's {host}: "
            f"{plain(run.stderr).strip()[-_ERROR_CHARACTERS:]}\n"
            "Install pip here, or this machine's Python there"
        )
