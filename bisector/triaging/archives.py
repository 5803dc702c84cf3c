"""The distributions' archives of old packages. A file counts if its sum or signature holds."""

import platform
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, NotRequired
from urllib.parse import quote, unquote, urlencode

from typing_extensions import TypedDict

from bisector.downloads import get, get_json
from bisector.errors import SetupError
from bisector.installed import dpkg
from bisector.installed.package import Manager, output
from bisector.installed.rpm import Rpm
from bisector.records import from_json

_PACMAN_KEYS = "/etc/pacman.d/gnupg/pubring.gpg"


class Offer(NamedTuple):
    """Where a package may be. It has a sum, or else a test of its signature."""

    url: str
    checksum: str = ""
    is_signed: Callable[[Path], bool] | None = None


class _SnapshotEntry(TypedDict):
    binary_version: NotRequired[str]
    architecture: NotRequired[str]
    hash: NotRequired[str]


class _SnapshotAnswer(TypedDict):
    result: list[_SnapshotEntry]


class _Publication(TypedDict):
    binary_package_version: str
    distro_arch_series_link: str
    self_link: str


class _Publications(TypedDict):
    entries: list[_Publication]


class _LaunchpadFile(TypedDict):
    url: str
    sha256: str


@dataclass(frozen=True)
class DebianSnapshots:
    home: str = "https://snapshot.debian.org"

    def versions(self, name: str) -> list[str]:
        return [entry.get("binary_version", "") for entry in self._ask(name, "")]

    def offers(self, name: str, version: str, source: str) -> Iterator[Offer]:
        for entry in self._ask(name, f"{quote(version)}/binfiles"):
            if entry.get("architecture") in ("all", _architecture_of(name)):
                yield Offer(f"{self.home}/file/{entry['hash']}", f"sha1:{entry['hash']}")

    def _ask(self, name: str, path: str) -> list[_SnapshotEntry]:
        answer = get_json(f"{self.home}/mr/binary/{quote(name.partition(':')[0])}/{path}")
        return from_json(_SnapshotAnswer, answer)["result"] if answer else []


@dataclass(frozen=True)
class Launchpad:
    home: str = "https://api.launchpad.net/devel/ubuntu/+archive/primary"

    def versions(self, name: str) -> list[str]:
        return [entry["binary_package_version"] for entry in self._publications(name)]

    def offers(self, name: str, version: str, source: str) -> Iterator[Offer]:
        for entry in self._publications(name, version=version)[:1]:
            files = get_json(f"{entry['self_link']}?ws.op=binaryFileUrls&include_meta=true")
            for file in from_json(list[_LaunchpadFile], files or []):
                yield Offer(file["url"], f"sha256:{file['sha256']}")

    def _publications(self, name: str, **more: str) -> list[_Publication]:
        query = {"ws.op": "getPublishedBinaries", "binary_name": name.partition(":")[0]}
        query |= {"exact_match": "true", "ws.size": "300", **more}
        answer = get_json(f"{self.home}?{urlencode(query)}")
        entries = from_json(_Publications, answer)["entries"] if answer else []
        ending = f"/{_architecture_of(name)}"
        return [entry for entry in entries if entry["distro_arch_series_link"].endswith(ending)]


@dataclass(frozen=True)
class ArchArchive:
    home: str = "https://archive.archlinux.org"

    def versions(self, name: str) -> list[str]:
        return list(self._files(name))

    def offers(self, name: str, version: str, source: str) -> Iterator[Offer]:
        url = self._files(name).get(version)
        if url is None:
            return

        def is_signed(file: Path) -> bool:
            signature, beside = get(f"{url}.sig"), Path(f"{file}.sig")
            beside.write_bytes(signature.content if signature else b"")
            check = ["gpgv", "--status-fd=1", "--keyring", _PACMAN_KEYS, beside, file]
            return "[GNUPG:] GOODSIG" in output(*map(str, check), check=False)

        yield Offer(url, is_signed=is_signed)

    def _files(self, name: str) -> dict[str, str]:
        folder = f"{self.home}/packages/{name[0]}/{quote(name)}/"
        listing = get(folder)
        files = map(unquote, re.findall(r'href="([^"/]+)"', listing.text if listing else ""))
        form = (
            rf"{re.escape(name)}-([^-]+-[^-]+)-(?:any|{platform.machine()})\.pkg\.tar\.(?:zst|xz)"
        )
        return {m[1]: folder + quote(m[0]) for m in map(re.compile(form).fullmatch, files) if m}


@dataclass(frozen=True)
class Koji:
    """Its builds are signed for each release, in a folder that is named for the key."""

    home: str = "https://kojipkgs.fedoraproject.org"

    def versions(self, name: str) -> list[str]:
        return []

    def offers(self, name: str, version: str, source: str) -> Iterator[Offer]:
        manager = Rpm()
        build = f"{self.home}/packages/{source}/{version.rpartition(':')[2].replace('-', '/')}"
        for key in manager.trusted_keys():
            for path in _rpm_paths(name, version):
                yield Offer(f"{build}/data/signed/{key}/{path}", is_signed=manager.is_signed)


@dataclass(frozen=True)
class TumbleweedHistory:
    """It keeps the snapshots of about a month."""

    home: str = "https://download.opensuse.org/history"

    def versions(self, name: str) -> list[str]:
        return []

    def offers(self, name: str, version: str, source: str) -> Iterator[Offer]:
        listing = get(f"{self.home}/list")
        for day in sorted(listing.text.split() if listing else (), reverse=True):
            for path in _rpm_paths(name, version):
                url = f"{self.home}/{quote(day)}/tumbleweed/repo/oss/{path}"
                yield Offer(url, is_signed=Rpm().is_signed)


Archive = DebianSnapshots | Launchpad | ArchArchive | Koji | TumbleweedHistory


def archive_for(manager: Manager, home: str | None) -> Archive:
    """Choose this distribution's archive. `home` is the address of a mirror of it."""
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    names = f"{release.get('ID')} {release.get('ID_LIKE')}"
    kind: type[Archive] = ArchArchive
    if isinstance(manager, dpkg.Dpkg):
        kind = Launchpad if "ubuntu" in names else DebianSnapshots
    elif isinstance(manager, Rpm):
        kind = TumbleweedHistory if "suse" in names else Koji
    return kind(home.rstrip("/")) if home else kind()


def from_apts_sources(name: str, version: str, folder: Path) -> Path | None:
    """Have apt fetch a version that its sources still offer. It checks their signatures."""
    if not shutil.which("apt-get"):
        return None
    # apt takes seconds to read its lists, so it gets a cache that this user can write.
    caches = [
        f"-oDir::Cache::{kind}={folder.parent / kind}" for kind in ("pkgcache", "srcpkgcache")
    ]
    try:
        output("env", "-C", folder, "apt-get", "download", *caches, "--", f"{name}={version}")
    except SetupError:
        return None
    return next(folder.glob("*.deb"), None)


def _architecture_of(name: str) -> str:
    return name.partition(":")[2] or dpkg.architecture()


def _rpm_paths(name: str, version: str) -> Iterator[str]:
    foreign = re.fullmatch(r"(.+)\.(i[3-6]86)", name)
    name = foreign[1] if foreign else name
    for architecture in [foreign[2]] if foreign else [platform.machine(), "noarch"]:
        yield quote(f"{architecture}/{name}-{version.rpartition(':')[2]}.{architecture}.rpm")
