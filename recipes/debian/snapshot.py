"""Debian's snapshot archive, as a source of versions."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import dpkg
from private_apt import source_line
from settings import FetchError, InputError, Settings, UnusableError

from bisector.downloads import DownloadError, get_json

_CODENAMES = {
    "8": "jessie",
    "9": "stretch",
    "10": "buster",
    "11": "bullseye",
    "12": "bookworm",
    "13": "trixie",
    "14": "forky",
    "15": "duke",
}
_FIRST_WITH_A_SECURITY_SUITE = 11
"""Before this release, security updates were in `NAME/updates`."""


def snapshot_versions(settings: Settings) -> list[str]:
    """List the versions, without the rebuilds that were only made for other architectures."""
    answer = _ask(settings, "")
    if not answer or not answer.get("result"):
        raise InputError(
            f"{settings.snapshot} has no binary package {settings.package}; check its name"
        )
    versions = [entry["binary_version"] for entry in answer["result"]]
    return dpkg.oldest_first(
        version
        for version in versions
        if not re.search(r"\+b\d+$", version) or _appearances(settings, version)
    )


def snapshot_sources(settings: Settings, version: str) -> Iterator[list[str]]:
    """Yield sets of sources that may have the version: the archive on the day that it arrived.

    The archive does not say which suite a file was in, so the likeliest come first.
    """
    appearances = _appearances(settings, version)
    if not appearances:
        raise UnusableError(f"{settings.package} {version} was not built for {dpkg.architecture()}")
    for seen in appearances:
        for places in _likely_suites(version, seen["archive_name"]):
            lines = []
            for archive, suite in places:
                url = f"{settings.snapshot}/archive/{quote(archive)}/{quote(seen['first_seen'])}"
                line = source_line(settings, url, suite, "check-valid-until=no")
                lines.append(f"{line} {_components(seen['path'])}")
            yield lines


def _components(pool_path: str) -> str:
    """Give `main`, and also the component of a file such as `/pool/non-free/n/nvidia`."""
    component = re.search(r"/(contrib|non-free[a-z-]*)/", pool_path)
    return f"main {component[1]}" if component else "main"


def _likely_suites(version: str, archive: str) -> list[list[tuple[str, str]]]:
    """Give sets of an archive and a suite. An update's suite needs its base for the libraries."""
    update = re.search(r"[+~](deb|bpo)(\d+)", version)
    if not update or update[2] not in _CODENAMES:
        unstable = archive, "unstable"
        return [[unstable], [unstable, (archive, "experimental")]]
    name = _CODENAMES[update[2]]
    base = "debian", name
    if archive == "debian-security":
        is_recent = int(update[2]) >= _FIRST_WITH_A_SECURITY_SUITE
        return [[base, (archive, f"{name}-security" if is_recent else f"{name}/updates")]]
    suffix = "backports" if update[1] == "bpo" else "proposed-updates"
    return [[base, (archive, f"{name}-{suffix}")]]


def _appearances(settings: Settings, version: str) -> list[dict[str, str]]:
    """List when and where this architecture's file was first seen, the earliest first."""
    answer = _ask(settings, f"{quote(version)}/binfiles?fileinfo=1", keep=True) or {"result": []}
    found = [
        seen
        for file in answer["result"]
        if file["architecture"] in ("all", dpkg.architecture())
        for seen in answer["fileinfo"][file["hash"]]
    ]
    return sorted(found, key=lambda seen: seen["first_seen"])


def _ask(settings: Settings, path: str, *, keep: bool = False) -> Any:
    """Give the archive's answer about the package, or None if it knows nothing of it."""
    url = f"{settings.snapshot}/mr/binary/{quote(settings.package)}/{path}"
    kept = settings.cache / f"snapshot-{hashlib.sha256(url.encode()).hexdigest()[:16]}.json"
    if keep and kept.exists():
        return json.loads(kept.read_bytes())
    try:
        answer = get_json(url)
    except DownloadError as error:
        raise FetchError(f"{error}; try again later") from None
    if keep and answer:
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(".partial")
        partial.write_text(json.dumps(answer))
        partial.replace(kept)
    return answer
