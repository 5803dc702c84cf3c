"""Solve and install conda-forge's packages with rattler, which needs neither conda nor root."""

import asyncio
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bisector.errors import SetupError
from bisector.text import plain
from bisector.toolchains.condarc import CHANNEL, conda_settings
from bisector.toolchains.lock import Lock, Package, Request

_RETRIES = 3
_DOWNLOAD_SECONDS = 3600
"""One file's download has failed if it takes longer than this."""


def solve(request: Request, downloads: Path) -> Lock:
    """Find the packages that meet the request. Only the channel's index is downloaded."""
    import rattler  # It takes a tenth of a second to import.
    from rattler.exceptions import InvalidMatchSpecError, SolverError

    virtual = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    # LLVM 3.8 to 4.0 depend on a package `system`, which stood for the machine and is gone.
    system = rattler.PackageName("system")
    virtual.append(
        rattler.GenericVirtualPackage(system, rattler.Version("5.8"), rattler.BuildString("2"))
    )
    try:
        gateway = rattler.Gateway(cache_dir=downloads / "index", client=_client())
        solving = rattler.solve([CHANNEL], request.packages, gateway, virtual_packages=virtual)
        records = asyncio.run(solving)
    except (SolverError, InvalidMatchSpecError) as error:
        raise SetupError(f"{_said(error)}; correct the packages, or choose another") from None
    except Exception as error:  # rattler's errors share no base class
        raise SetupError(f"the package index cannot be read: {_said(error)}") from None
    packages = [
        Package(
            record.name.normalized,
            str(record.version),
            record.size or 0,
            (record.sha256 or record.md5 or b"").hex(),
            json.dumps(json.loads(record.to_json())),
        )
        for record in records
    ]
    return Lock(request, tuple(packages))


def versions_of(spec: str, downloads: Path) -> list[str]:
    """List the versions that the channel has for this machine, oldest first."""
    import rattler

    gateway = rattler.Gateway(cache_dir=downloads / "index", client=_client())
    try:
        platforms: list[Any] = [rattler.Subdir.current(), "noarch"]
        found = asyncio.run(gateway.query([CHANNEL], platforms, [spec], recursive=False))
    except Exception as error:  # rattler's errors share no base class
        raise SetupError(f"the package index cannot be read: {_said(error)}") from None
    versions = {str(record.version) for records in found for record in records}
    return sorted(versions, key=rattler.Version)


def install(lock: Lock, directory: Path, downloads: Path, tell: Callable[[float], None]) -> None:
    """Download the locked packages and link them into `directory`. `tell` gets the share done."""
    from rattler.install import InstallerReporter
    from rattler.install import install as install_records

    class Reporter(InstallerReporter):
        def __init__(self) -> None:
            self.received: list[int] = []

        def on_download_start(self, cache_entry: int) -> int:
            self.received.append(0)
            return len(self.received) - 1

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            self.received[download_idx] = progress

    async def install_and_tell() -> None:
        reporter = Reporter()  # type: ignore[abstract]  # The other callbacks are optional.
        installing = asyncio.create_task(
            install_records(
                [_record(package) for package in lock.packages],
                directory,
                cache_dir=downloads / "packages",
                client=_client(),
                reporter=reporter,
            )
        )
        while not installing.done():
            tell(sum(reporter.received) / max(lock.bytes, 1))
            await asyncio.wait([installing], timeout=0.5)
        installing.result()

    try:
        asyncio.run(install_and_tell())
    except Exception as error:  # rattler's errors share no base class
        raise SetupError(_said(error)) from None


def _client() -> Any:
    import rattler
    from rattler import networking

    settings = conda_settings()
    layers: list[Any] = [networking.RetryMiddleware(_RETRIES)]
    if settings.mirrors:  # A lock keeps the channel's own addresses, so that it works anywhere.
        layers.append(
            networking.MirrorMiddleware({rattler.Channel(CHANNEL).base_url: settings.mirrors})
        )
    layers += [networking.AuthenticationMiddleware(), networking.OciMiddleware()]
    # The client reads these variables when it is made. Builds and probes are not to get them.
    before = dict(os.environ)
    os.environ.update(settings.variables)
    try:
        return rattler.Client(layers, timeout=_DOWNLOAD_SECONDS)
    finally:
        for name in settings.variables:
            del os.environ[name]
        os.environ.update(before)


def _record(package: Package) -> Any:
    import rattler

    entry = json.loads(package.record)
    noarch = entry.get("noarch")
    record = rattler.PackageRecord(
        entry["name"],
        entry["version"],
        rattler.BuildString(entry["build"]),
        entry["build_number"],
        entry["subdir"],
        noarch="generic" if noarch is True else noarch or None,
        depends=entry.get("depends"),
        sha256=bytes.fromhex(entry["sha256"]) if "sha256" in entry else None,
        md5=bytes.fromhex(entry["md5"]) if "md5" in entry else None,
        size=entry.get("size"),
        python_site_packages_path=entry.get("python_site_packages_path"),
    )
    return rattler.RepoDataRecord(record, entry["fn"], entry["url"], entry["channel"])


def _said(error: Exception) -> str:
    return " ".join(plain(str(error)).split())[:800].rstrip(".")
