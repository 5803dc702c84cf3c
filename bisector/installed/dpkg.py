"""The packages of Debian and Ubuntu. `package.Manager` says what each member is for."""

import gzip
import re
from collections.abc import Iterable, Mapping
from email.message import Message
from email.parser import HeaderParser
from functools import cache
from pathlib import Path

from bisector.installed.package import Need, Package, output, unpack_tar

_FIELDS = ("Package", "Version", "Architecture", "Source", "Depends", "Pre-Depends", "Provides")


@cache
def architecture() -> str:
    return output("dpkg", "--print-architecture", check=False).strip()


def plain_name(name: str) -> str:
    """Leave out the architecture, unless it is a foreign one."""
    package, _, its_own = name.partition(":")
    return package if its_own in ("all", "any", architecture() or its_own) else name


class Dpkg:
    file_pattern = r"\.deb"
    caches: Iterable[Path] = (Path("/var/cache/apt/archives"),)

    def installed(self) -> dict[str, Package]:
        form = "".join(f"{name}: ${{{name}}}\n" for name in (*_FIELDS, "Status"))
        listing = output("dpkg-query", "--show", f"--showformat={form}\n")
        entries = map(HeaderParser().parsestr, listing.strip().split("\n\n"))
        gone = ("not-installed", "config-files", "gone")
        present = (each for each in entries if not each.get("Status", "gone").endswith(gone))
        return {package.name: package for package in map(_package, present)}

    def files(self, names: Iterable[str]) -> Mapping[str, list[str]]:
        form = "--showformat=${Package}:${Architecture}\n${db-fsys:Files}\n"
        wanted, files = set(names), {}
        for entry in output("dpkg-query", "--show", form).strip().split("\n\n"):
            name, *paths = entry.strip().splitlines() or [""]
            if plain_name(name) in wanted:
                files[plain_name(name)] = [path[1:] for path in paths]
        return files

    def altered(self, name: str) -> set[str]:
        exact = name if ":" in name else f"{name}:{architecture()}"
        listing = "".join(output("dpkg", "--verify", "--", n, check=False) for n in {name, exact})
        return set(re.findall(r"^\S+ +(?:c +)?(/.*)$", listing, re.MULTILINE))

    def read(self, file: Path) -> Package:
        return _package(HeaderParser().parsestr(output("dpkg-deb", "--field", "--", file)))

    def unpack(self, file: Path, folder: Path) -> None:
        unpack_tar('dpkg-deb --fsys-tarfile -- "$1"', file, folder)

    def changelog(self, name: str) -> str:
        path = Path("/usr/share/doc", name.partition(":")[0], "changelog.Debian.gz")
        return gzip.decompress(path.read_bytes()).decode(errors="replace") if path.exists() else ""


def _package(fields: Message) -> Package:
    name = plain_name(f"{fields['Package']}:{fields['Architecture']}")
    foreign = "".join(name.partition(":")[1:])

    def need(text: str) -> Need:
        parsed = Need.parse(text)
        return parsed._replace(name=parsed.name.partition(":")[0] + foreign)

    def entries(*keys: str) -> list[str]:
        return [e for key in keys for e in fields.get(key, "").split(",") if e.strip()]

    return Package(
        name,
        fields["Version"],
        (fields.get("Source") or fields["Package"]).split()[0],
        tuple(tuple(map(need, entry.split("|"))) for entry in entries("Depends", "Pre-Depends")),
        frozenset(need(entry).name for entry in entries("Provides")),
    )
