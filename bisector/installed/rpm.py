"""The packages of Fedora and openSUSE. `package.Manager` says what each member is for."""

import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from bisector.installed.package import Need, Package, output, unpack_tar

_FORM = "%{NAME}.%{ARCH} %{EVR} %{SOURCERPM}[\tN%{REQUIRENEVRS}][\tP%{PROVIDENAME}]\n"
_DATABASES = (Path("/usr/lib/sysimage/rpm"), Path("/var/lib/rpm"), Path.home() / ".rpmdb")


def plain_name(name_and_architecture: str) -> str:
    """Leave out the architecture, unless it is a foreign one."""
    name, _, its_own = name_and_architecture.rpartition(".")
    return name if its_own in ("noarch", platform.machine()) else name_and_architecture


class Rpm:
    file_pattern = r"(?<!\.src)\.rpm"
    caches: Iterable[Path] = tuple(Path("/var/cache", name) for name in ("dnf", "libdnf5", "zypp"))

    @cached_property
    def _rpm(self) -> list[str]:
        """Name a database that is there, since rpm would make one that is missing."""
        own = Path(output("rpm", "--eval", "%_dbpath").strip())
        used = (folder for folder in (own, *_DATABASES) if any(folder.glob("*")))
        return ["rpm", f"--dbpath={next(used, own)}"]

    def installed(self) -> dict[str, Package]:
        packages = map(_package, output(*self._rpm, "-qa", f"--qf={_FORM}").splitlines())
        return {package.name: package for package in packages}

    def files(self, names: Iterable[str]) -> Mapping[str, list[str]]:
        form, files = "--qf=[%{=NAME}.%{=ARCH} %{FILENAMES}\n]", defaultdict(list)
        for line in output(*self._rpm, "-q", form, "--", *names, check=False).splitlines():
            name, _, path = line.partition(" ")
            files[plain_name(name)].append(path)
        return files

    def altered(self, name: str) -> set[str]:
        verify = ["-V", "--nodeps", "--noscripts", "--", name]
        said = output(*self._rpm, *verify, check=False)
        return set(re.findall(r"^(?:missing|S\S*|..5\S*|....L\S*) +(?:\w +)?(/.*)$", said, re.M))

    def read(self, file: Path) -> Package:
        query = ["-qp", "--nosignature", "--nomanifest", f"--qf={_FORM}", "--"]
        return _package(output(*self._rpm, *query, file.absolute()).strip())

    def unpack(self, file: Path, folder: Path) -> None:
        unpack_tar('rpm2archive - < "$1"', file, folder)

    def changelog(self, name: str) -> str:
        return output(*self._rpm, "-q", "--changelog", "--", name, check=False)

    def trusted_keys(self) -> list[str]:
        """List the short ids of the keys that this machine trusts."""
        listing = output(*self._rpm, "-q", "--qf=key %{VERSION}\n", "gpg-pubkey", check=False)
        return [key[-8:] for key in re.findall(r"^key (\w+)$", listing, re.MULTILINE)]

    def is_signed(self, file: Path) -> bool:
        """Say whether a key that this machine trusts has signed the package."""
        said = output("rpmkeys", *self._rpm[1:], "--checksig", "--", file, check=False)
        return said.strip().endswith("signatures OK")


def _package(line: str) -> Package:
    head, *entries = line.split("\t")
    name, version, source = head.split()
    machine = f"({platform.machine().replace('_', '-')})"
    texts = [entry[1:].replace(machine, "") for entry in entries if entry.startswith("N")]
    # Needs in parentheses are conditions, and those of rpm itself are no packages.
    texts = [text for text in texts if not text.startswith(("(", "rpmlib("))]
    needs = tuple((Need(*text.split()[:3]),) for text in texts)
    provides = frozenset(entry[1:] for entry in entries if entry.startswith("P"))
    return Package(
        plain_name(name), version.removeprefix("0:"), source.rsplit("-", 2)[0], needs, provides
    )
