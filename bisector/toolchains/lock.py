"""What a recipe asks to have fetched, and the exact packages that this was solved to."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

from bisector.text import fingerprint


@dataclass(frozen=True)
class Request:
    """Match specs for conda-forge or, with a `suite`, the packages of a Debian root."""

    packages: tuple[str, ...]
    suite: str | None = None
    mirror: str | None = None

    def __str__(self) -> str:
        packages = ", ".join(self.packages)
        if self.suite:
            return f"a {self.suite} root with {packages}"
        return f"{packages} from conda-forge"


class Package(NamedTuple):
    """One file to download. It is stored as a row."""

    name: str
    version: str
    bytes: int
    checksum: str
    record: str = ""
    """For conda: the package's entry in the channel's index, as JSON, which installing needs."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def exactly(self) -> str:
        """Name it with its build, of which conda-forge has several for each version."""
        return f"{self} {json.loads(self.record)['build']}" if self.record else str(self)


@dataclass(frozen=True)
class Lock:
    """A request with every package that it needs, each at one version."""

    request: Request
    packages: tuple[Package, ...]

    @property
    def name(self) -> str:
        """Its directory in the cache. The same packages have the same name everywhere."""
        files = sorted((each.name, each.version, each.checksum) for each in self.packages)
        return f"{'debian' if self.request.suite else 'conda'}-{fingerprint(files)[:16]}"

    @property
    def bytes(self) -> int:
        return sum(package.bytes for package in self.packages)

    @property
    def requested(self) -> list[Package]:
        """The packages that the request names, without their dependencies."""
        names = {package_name(text) for text in self.request.packages}
        return [package for package in self.packages if package.name in names]


def package_name(text: str) -> str:
    """Take the name from a match spec or from one of apt's `name=version`."""
    return re.split(r"[ =<>!~\[/]", text.strip())[0]
