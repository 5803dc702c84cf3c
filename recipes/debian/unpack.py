"""Unpack one version of the package into the prefix, with the libraries that the machine lacks."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import dpkg
from folder import folder_line
from private_apt import Apt, machine_sources, suite_lines
from settings import FetchError, Settings, UnusableError, run
from snapshot import snapshot_sources

_DOCUMENTS = ("doc", "info", "lintian", "locale", "man")
"""These folders of `/usr/share` are left out."""

ROCM = "opt/rocm-private"
"""AMD's packages have a folder for each release. They all go here, so that two can be mixed."""

Fetch = Callable[[Settings, str, str], list[Path]]
"""Downloads the packages of a version, given the text that was listed after it."""


def unpack(settings: Settings, fetch: Fetch) -> None:
    """Unpack `$VERSION`. With `$COMPILER_VERSION`, it gets the compiler of that release."""
    prefix = Path(os.environ["PREFIX"])
    debs = _kept_aside(fetch(settings, os.environ["VERSION"], os.environ["RELEASE"]), "driver")
    if other := os.environ.get("COMPILER_VERSION"):
        others = _kept_aside(fetch(settings, other, os.environ["COMPILER_RELEASE"]), "compiler")
        debs = _with_the_compiler_of(debs, others)
    for deb in debs:
        print("unpacking", deb.name, flush=True)
        _extract(deb, prefix)
    for name in ("driver", "compiler"):
        shutil.rmtree(name, ignore_errors=True)
    _keep_links_inside(prefix)


def _kept_aside(debs: list[Path], name: str) -> list[Path]:
    """Move the files into a new folder, since the next use of apt empties its own."""
    Path(name).mkdir()
    return [Path(shutil.move(deb, name)).absolute() for deb in debs]


def _with_the_compiler_of(debs: list[Path], others: list[Path]) -> list[Path]:
    """Replace the compiler, and add what it needs. Of a library that both need, the newer stays."""
    compiler = [each["Package"] for each in map(dpkg.control, others) if dpkg.is_compiler(each)]
    own = [deb for deb in debs if not dpkg.is_compiler(dpkg.control(deb))]
    offers: dict[str, dict[str, Path]] = {}
    for deb in [*own, *dpkg.needed_by(compiler, others)]:
        package = dpkg.control(deb)
        offers.setdefault(package["Package"], {})[package["Version"]] = deb
    return [versions[dpkg.oldest_first(versions)[-1]] for versions in offers.values()]


def _fetch(settings: Settings, version: str, release: str) -> list[Path]:
    if folder := json.loads(release).get("folder"):
        return from_folder(settings, Path(folder), version)
    return _from_snapshot(settings, version) if settings.snapshot else _from_apt(settings, version)


def _from_apt(settings: Settings, version: str) -> list[Path]:
    apt = Apt(settings, machine_sources(), suite_lines(settings))
    if not apt.has(version):
        problem = apt.update()
        if not apt.has(version):
            raise FetchError(f"apt no longer offers {settings.package} {version}. {problem}")
    return apt.download(version)


def from_folder(settings: Settings, folder: Path, version: str) -> list[Path]:
    """Use the network only if the folder and the machine together lack a library."""
    line = folder_line(settings, folder)
    apt = Apt(settings, [], [line])
    problem = apt.update()
    if not apt.has(version):
        raise FetchError(f"apt cannot read {settings.package} {version} in {folder}. {problem}")
    with suppress(UnusableError):
        return apt.download(version)
    apt = Apt(settings, machine_sources(), [line, *suite_lines(settings)])
    apt.update()
    try:
        return apt.download(version)
    except UnusableError as error:
        cure = f"add what is lacking to {folder}, or name a suite that has it with --set SUITES="
        raise FetchError(f"{error}; {cure}") from None


def _from_snapshot(settings: Settings, version: str) -> list[Path]:
    problems = []
    for lines in snapshot_sources(settings, version):
        apt = Apt(settings, [], lines)
        problems.append(apt.update())
        if apt.has(version):
            return apt.download(version)
    if problem := next(filter(None, problems), None):
        raise FetchError(f"the snapshot of {settings.package} {version} cannot be read: {problem}")
    raise UnusableError(f"no suite of the snapshot has {settings.package} {version}")


def _extract(deb: Path, prefix: Path) -> None:
    """Unpack the files. None of the package's scripts is run."""
    left_out = [f"--exclude=./usr/share/{name}" for name in _DOCUMENTS]
    tar = ["tar", "--extract", "--no-same-owner", "--no-same-permissions", *left_out]
    tar.append(rf"--transform=s,^\./opt/rocm-[0-9.]\+,./{ROCM},S")
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE) as files:
        status = subprocess.run(tar, stdin=files.stdout, cwd=prefix).returncode
    if status or files.returncode:
        raise FetchError(f"{deb.name} cannot be unpacked; it may be cut short, so fetch it again")


def _keep_links_inside(prefix: Path) -> None:
    """Point each absolute link at the prefix's copy of its target, where there is one."""
    for link in [path for path in prefix.rglob("*") if path.is_symlink()]:
        target = os.readlink(link)
        inside = prefix / target.lstrip("/")
        if os.path.isabs(target) and os.path.lexists(inside):
            link.unlink()
            link.symlink_to(os.path.relpath(inside, link.parent))


if __name__ == "__main__":
    run(lambda settings: unpack(settings, _fetch))
