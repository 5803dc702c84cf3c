"""The packages of Arch Linux and its kin. `package.Manager` says what each member is for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from bisector.errors import SetupError
from bisector.installed.package import Need, Package, output, unpack_tar


class Pacman:
    file_pattern = r"\.pkg\.tar(\.\w{2,3}(?<!sig))?"

    def __init__(self) -> None:
        folders = output("pacman-conf", "CacheDir", check=False).splitlines()
        self.caches: Iterable[Path] = list(map(Path, folders))

    def installed(self) -> dict[str, Package]:
        packages = []
        for file in Path(output("pacman-conf", "DBPath").strip(), "local").glob("*/desc"):
            text = file.read_text(encoding="utf-8", errors="replace")
            found = re.findall(r"^%(\w+)%\n((?:.+\n?)*)", text, re.MULTILINE)
            fields = defaultdict(list, {key: lines.splitlines() for key, lines in found})
            keys = ("NAME", "VERSION", "BASE", "DEPENDS", "PROVIDES")
            packages.append(_package(*(fields[key] for key in keys)))
        return {package.name: package for package in packages}

    def files(self, names: Iterable[str]) -> Mapping[str, list[str]]:
        files: dict[str, list[str]] = {name: [] for name in names}
        for line in output("pacman", "-Ql", "--", *files, check=False).splitlines():
            name, _, path = line.partition(" ")
            files.get(name, []).append(path.rstrip("/"))
        return files

    def altered(self, name: str) -> set[str]:
        said = output("sh", "-c", 'pacman -Qkk -- "$1" 2>&1', "sh", name, check=False)
        return set(re.findall(r": (/.*) \((?:Size|\w+ checksum|Symlink path|No such)", said))

    def read(self, file: Path) -> Package:
        fields = defaultdict(list)
        for line in output("tar", "-xOf", file.absolute(), "--occurrence", ".PKGINFO").splitlines():
            key, _, value = line.partition(" = ")
            fields[key].append(value)
        if not (fields["pkgname"] and fields["pkgver"]):
            raise SetupError("its .PKGINFO gives no name or no version")
        keys = ("pkgname", "pkgver", "pkgbase", "depend", "provides")
        return _package(*(fields[key] for key in keys))

    def unpack(self, file: Path, folder: Path) -> None:
        unpack_tar('cat -- "$1"', file, folder)

    def changelog(self, name: str) -> str:
        return output("pacman", "-Qc", "--", name, check=False)


def _package(
    name: list[str], version: list[str], base: list[str], needs: list[str], provides: list[str]
) -> Package:
    """A library's version, as in `libLLVM.so=19-64`, is taken as part of its name."""

    def need(text: str) -> Need:
        return Need(text) if ".so=" in text else Need.parse(text)

    offered = {each for text in provides for each in (need(text).name, Need.parse(text).name)}
    return Package(
        name[0], version[0], (base or name)[0], tuple((need(n),) for n in needs), frozenset(offered)
    )
