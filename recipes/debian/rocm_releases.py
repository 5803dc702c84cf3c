"""List AMD's releases of ROCm, or unpack one: from its apt repository, or from its tarball."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import dpkg
from private_apt import Apt, machine_sources, source_line, suite_lines
from settings import FetchError, InputError, Settings, UnusableError, run
from unpack import ROCM, unpack

from bisector.downloads import DownloadError, download, get


def _listing(url: str, pattern: str) -> list[str]:
    try:
        page = get(f"{url}/") if url else None
    except DownloadError as error:
        raise FetchError(str(error)) from None
    return re.findall(pattern, page.text) if page else []


def _tarball_name(version: str) -> str:
    return f"therock-dist-linux-{os.environ['FAMILY']}-{version}.tar.gz"


def list_releases(settings: Settings) -> None:
    if os.environ.get("OFFLINE"):
        raise InputError("they have not been fetched yet; run once without --offline")
    places = {}
    for folder in _listing(f"{os.environ['REPOSITORY']}/apt", r'href="(\d+\.\d+(?:\.\d+)?)/"'):
        places[folder if folder.count(".") == 2 else f"{folder}.0"] = {"folder": folder}
    name = re.escape(_tarball_name("VERSION")).replace("VERSION", r"(\d+\.\d+\.\d+)")
    for version in _listing(os.environ["TARBALLS"], name):
        places.setdefault(version, {"tarball": _tarball_name(version)})
    if not places:
        raise FetchError(f"{os.environ['REPOSITORY']} lists no release")
    machine = dpkg.installed_digest()
    for version in sorted(places, key=lambda each: list(map(int, each.split(".")))):
        print(version, json.dumps({**places[version], "machine": machine}))


def _fetch(settings: Settings, version: str, listed: str) -> list[Path]:
    """apt checks the packages against the repository's signed index."""
    place = json.loads(listed)
    if "folder" not in place:
        raise UnusableError(f"{version} is a tarball, whose compiler cannot be taken out")
    home, key = os.environ["REPOSITORY"], settings.cache / "rocm.asc"
    if not key.exists() and not _download(f"{home}/rocm.gpg.key", key):
        raise FetchError(f"{home} has no key")
    signed = replace(settings, keyrings=[str(key)])
    url, problems = f"{home}/apt/{place['folder']}", []
    for suite in os.environ["CODENAMES"].split():
        line = f"{source_line(signed, url, suite)} main"
        problems.append(Apt(settings, [], [line]).update())
        if offers := Apt(settings, [], [line]).offers():
            apt = Apt(settings, machine_sources(), [line, *suite_lines(settings)])
            apt.update()
            return apt.download(offers[0][0])
    raise FetchError(f"no suite of ROCm {version} has {settings.package}: {problems[0]}")


def _download(url: str, path: Path) -> bool:
    try:
        return download(url, path)
    except DownloadError as error:
        raise FetchError(str(error)) from None


def unpack_release(settings: Settings) -> None:
    name = json.loads(os.environ["RELEASE"]).get("tarball")
    if name is None:
        unpack(settings, _fetch)
        return
    file, folder = settings.cache / name, Path(os.environ["PREFIX"], ROCM)
    print(f"fetching {name} (AMD publishes no sum)", flush=True)
    if not _download(f"{os.environ['TARBALLS']}/{name}", file):
        raise FetchError(f"{name} is listed, but not there")
    folder.mkdir(parents=True)
    failed = subprocess.run(["tar", "-xf", file, "-C", folder, "--no-same-owner"]).returncode
    file.unlink()
    if failed:
        raise FetchError(f"{name} cannot be unpacked; run the command again")


if __name__ == "__main__":
    run(list_releases if sys.argv[1] == "list" else unpack_release)
