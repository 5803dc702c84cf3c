"""A distribution's package, whichever manager it belongs to, and the order of its versions."""

import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from bisector.errors import SetupError
from bisector.text import plain

_PARTS = re.compile(r"(?:(\d+):)?(.*?)(?:-([^-]*))?")
_RELATION = re.compile(r"\s*([^\s<>=]+)\s*\(?\s*(?:([<>=]+)\s*([^\s)]+))?")


def version_key(version: str) -> tuple[object, ...]:
    """Give a key that sorts as dpkg does. rpm and pacman differ from it only in odd cases."""
    epoch, upstream, revision = _parts(version)
    return epoch, _part_key(upstream), _part_key(revision)


def _parts(version: str) -> tuple[int, str, str]:
    match = _PARTS.fullmatch(version)
    assert match
    return int(match[1] or 0), match[2], match[3] or ""


def _part_key(text: str) -> list[tuple[list[int], int]]:
    """A tilde comes before the end of the text, then come letters, and then other signs."""

    def rank(sign: str) -> int:
        return -1 if sign == "~" else ord(sign) + (0 if sign.isalpha() else 1000)

    pairs = re.findall(r"(\D*)(\d*)", text)
    return [([*map(rank, signs), 0], int(digits or 0)) for signs, digits in pairs]


class Need(NamedTuple):
    """A package's need of another, perhaps in certain versions."""

    name: str
    relation: str = ""
    version: str = ""

    @classmethod
    def parse(cls, text: str) -> "Need":
        """Read `name`, `name (>= 1.0)` or `name>=1.0`."""
        match = _RELATION.match(text)
        return cls(match[1], match[2] or "", match[3] or "") if match else cls(text)

    def allows(self, version: str) -> bool:
        if not self.relation:
            return True
        compared = 3 if _parts(self.version)[2] else 2  # A need may leave the revision out.
        has, wanted = version_key(version)[:compared], version_key(self.version)[:compared]
        return ("=" if has == wanted else "<" if has < wanted else ">") in self.relation


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    source: str = ""
    """The name of the project that it is built from."""
    needs: tuple[tuple[Need, ...], ...] = ()
    """Any one of each inner tuple will do."""
    provides: frozenset[str] = frozenset()

    def meets(self, need: Need) -> bool:
        return need.allows(self.version) if need.name == self.name else need.name in self.provides


class Manager(Protocol):
    """Reads one package manager's records and files. Nothing is installed, and no script is run."""

    file_pattern: str
    """A regular expression for the ends of its packages' file names."""
    caches: Iterable[Path]

    def installed(self) -> dict[str, Package]: ...

    def files(self, names: Iterable[str]) -> Mapping[str, list[str]]:
        """List the paths that each of these installed packages has, directories too."""

    def altered(self, name: str) -> set[str]:
        """List the installed package's files that are no longer as it installed them."""

    def read(self, file: Path) -> Package:
        """Raises SetupError."""

    def unpack(self, file: Path, folder: Path) -> None:
        """Raises SetupError."""

    def changelog(self, name: str) -> str:
        """Give the installed package's changelog, newest first. It may be empty."""


def output(*command: str | Path, check: bool = True) -> str:
    """Run a package tool, with its messages in English. Raises SetupError."""
    words = ["env", "LC_ALL=C", *map(str, command)]
    run = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    if run.returncode and check:
        raise SetupError(" ".join(plain(run.stderr).split())[-400:] or f"{command[0]} failed")
    return run.stdout


def unpack_tar(writer: str, file: Path, folder: Path) -> None:
    """Unpack the tar archive that the shell text `writer` makes of the file `$1`."""
    script = f'{{ {writer}; }} > "$2.tar" && tar -xf "$2.tar" -C "$2" --no-same-owner "$3"'
    try:
        output("sh", "-c", script, "sh", file, folder, "--no-same-permissions")
    finally:
        Path(f"{folder}.tar").unlink(missing_ok=True)
