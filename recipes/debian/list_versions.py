"""Print the package's versions, oldest first, each with what else its unpacking depends on."""

from __future__ import annotations

import json
import os
from pathlib import Path

import dpkg
from folder import versions_in
from private_apt import Apt, machine_sources, suite_lines
from settings import FetchError, InputError, Settings, run
from snapshot import snapshot_versions


def list_versions(settings: Settings) -> None:
    machine = {"machine": dpkg.installed_digest()}
    if settings.origin == "apt" or settings.snapshot:
        if os.environ.get("OFFLINE"):
            raise InputError("they have not been fetched yet; run once without --offline")
        versions = snapshot_versions(settings) if settings.snapshot else _apt_versions(settings)
        for version in versions:
            print(version, json.dumps(machine))
        return
    folder = Path(settings.origin).expanduser().resolve()
    for version, digest in versions_in(folder, settings.package).items():
        print(version, json.dumps({**machine, "folder": str(folder), "files": digest}))


def _apt_versions(settings: Settings) -> list[str]:
    """A source of the machine's that fails is passed over, but not a suite that was asked for."""
    lines = suite_lines(settings)
    if lines and (problem := Apt(settings, [], lines).update()):
        raise FetchError(f"check SUITES, MIRROR and KEYRING: {problem}")
    problem = Apt(settings, machine_sources(), []).update()
    versions = [version for version, _ in Apt(settings, machine_sources(), lines).offers()]
    if versions:
        return dpkg.oldest_first(versions)
    if problem:
        raise FetchError(f"apt offers no {settings.package}, and some sources failed: {problem}")
    raise InputError(
        f"apt offers no {settings.package}; check its name, or try --set SUITES=sid or "
        "--set FROM=snapshot"
    )


if __name__ == "__main__":
    run(list_versions)
