"""Ask dpkg about versions, `.deb` files and what this machine has installed."""

from __future__ import annotations

import hashlib
import re
import subprocess
from collections.abc import Iterable
from email.message import Message
from email.parser import HeaderParser
from functools import cache, cmp_to_key
from pathlib import Path

_INSTALLED_FIELDS = ("Package", "Version", "Architecture", "Multi-Arch", "Provides", "Source")

_COMPILER = re.compile(r"(libigc|libigdfcl|intel-igc-|libamd-comgr|comgr|rocm-device-libs).*")
"""The packages of the compilers that Intel's and AMD's drivers open by name when they run."""


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, errors="replace", check=True).stdout


@cache
def architecture() -> str:
    return output("dpkg", "--print-architecture").strip()


def oldest_first(versions: Iterable[str]) -> list[str]:
    def compare(one: str, other: str) -> int:
        is_older = subprocess.run(["dpkg", "--compare-versions", one, "lt", other]).returncode == 0
        return -1 if is_older else 1

    return sorted(dict.fromkeys(versions), key=cmp_to_key(compare))


def paragraphs(text: str) -> list[Message]:
    """Parse the control paragraphs that dpkg and apt print."""
    parser = HeaderParser()
    return [parser.parsestr(part.lstrip("\n")) for part in text.split("\n\n") if part.strip()]


def source_of(package: Message) -> str:
    return (package.get("Source") or package["Package"]).split()[0]


def control(deb: Path) -> Message:
    return paragraphs(output("dpkg-deb", "--field", str(deb)))[0]


def is_compiler(package: Message) -> bool:
    return _COMPILER.fullmatch(package["Package"]) is not None


def needed_by(packages: Iterable[str], debs: Iterable[Path]) -> list[Path]:
    """Pick these packages out of `debs`, with all that they depend on."""
    fields = {deb: control(deb) for deb in debs}
    needed: dict[Path, None] = {}
    names = list(packages)
    for name in names:
        for deb, package in fields.items():
            if deb not in needed and name in _names(package, "Package", "Provides"):
                needed[deb] = None
                names += _names(package, "Depends", "Pre-Depends")
    return list(needed)


def _names(package: Message, *keys: str) -> list[str]:
    relations = ",".join(package.get(key, "") for key in keys)
    return re.findall(r"(?:^|[,|])\s*([a-z0-9+.-]+)", relations)


def installed() -> list[Message]:
    """List the machine's packages, without what they depend on or conflict with."""
    fields = "".join(f"{name}: ${{{name}}}\n" for name in (*_INSTALLED_FIELDS, "Status"))
    packages = paragraphs(output("dpkg-query", "--show", f"--showformat={fields}\n"))
    return [package for package in packages if package["Status"].endswith(" installed")]


def installed_digest() -> str:
    """Hash the machine's packages, since they decide which libraries have to be unpacked."""
    names = sorted(f"{package['Package']} {package['Version']}" for package in installed())
    return hashlib.sha256("\n".join(names).encode()).hexdigest()[:16]
