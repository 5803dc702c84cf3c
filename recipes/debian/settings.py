"""The recipe's variables, and the ways in which its scripts can fail."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.installed import ubuntu

_DEBIANS_MIRROR = "http://deb.debian.org/debian"
_SNAPSHOT = "https://snapshot.debian.org"
_KEYRINGS = (
    "/usr/share/keyrings/debian-archive-keyring.gpg",
    "/usr/share/keyrings/debian-archive-removed-keys.gpg",
)


class UnusableError(Exception):
    """One version cannot be unpacked, however often that is tried."""

    status = 1


class InputError(UnusableError):
    """A variable or a file of the user's is wrong."""

    status = 2


class FetchError(UnusableError):
    """A download failed. This status tells the harness that no version is to blame."""

    status = 75


@dataclass(frozen=True)
class Settings:
    package: str
    also: list[str]
    """More packages to unpack, where they can be had."""
    origin: str
    """The value of `FROM`."""
    suites: list[str]
    mirror: str
    keyrings: list[str]
    cache: Path

    @property
    def snapshot(self) -> str | None:
        """The snapshot archive's URL, if the versions come from one."""
        if self.origin == "snapshot":
            return _SNAPSHOT
        return self.origin.rstrip("/") if re.match("https?://", self.origin) else None

    def for_ubuntu(self) -> Settings:
        """Put Ubuntu's mirror and keys in the place of Debian's. The user's own stay."""
        keyrings = [keyring for keyring in self.keyrings if keyring not in _KEYRINGS]
        if not keyrings and not os.path.exists(ubuntu.KEYRING):
            raise InputError(
                "Ubuntu's suites need its keys; install ubuntu-keyring, or set KEYRING"
            )
        mirror = ubuntu.mirror() if self.mirror == _DEBIANS_MIRROR else self.mirror
        return replace(self, mirror=mirror, keyrings=keyrings or [ubuntu.KEYRING])


def run(script: Callable[[Settings], None]) -> None:
    """Run a script with the variables of the environment, and turn its errors into a status."""
    try:
        script(_read_settings())
    except UnusableError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status)


def _read_settings() -> Settings:
    package = os.environ["PACKAGE"].strip()
    if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", package):
        problem = f"{package!r} is not a package's name" if package else "no package is named"
        raise InputError(f"{problem}; give one, as in --set PACKAGE=pocl-opencl-icd")
    suites = os.environ["SUITES"].replace(",", " ").split()
    for suite in suites:
        if not re.fullmatch(r"[a-z][a-z0-9-]*", suite):
            raise InputError(f"SUITES: {suite!r} is not a suite; write them like 'trixie sid'")
    if "experimental" in suites and not {"sid", "unstable"} & set(suites):
        suites.append("sid")  # It has the libraries that experimental's packages need.
    keyring = os.path.expanduser(os.environ["KEYRING"])
    if keyring and not (os.path.isabs(keyring) and os.path.isfile(keyring)):
        raise InputError(f"KEYRING: give the absolute path of a keyring file, not {keyring!r}")
    return Settings(
        package=package,
        also=os.environ["ALSO"].replace(",", " ").split(),
        origin=os.environ["FROM"].strip(),
        suites=suites,
        mirror=os.environ["MIRROR"].strip().rstrip("/"),
        keyrings=[keyring] if keyring else list(filter(os.path.exists, _KEYRINGS)),
        cache=Path(os.environ["XDG_CACHE_HOME"], "apt"),
    )
