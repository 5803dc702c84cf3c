"""Get old packages: from the user's folders, the package manager's cache, or the archive."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from bisector.downloads import DownloadError, download
from bisector.errors import InputError, SetupError
from bisector.installed.dpkg import Dpkg
from bisector.installed.package import Manager, Package
from bisector.model import Event, Progress
from bisector.storage import empty, stamps
from bisector.text import fingerprint, megabytes
from bisector.triaging.archives import Archive, from_apts_sources


class PackageFile(NamedTuple):
    package: Package
    path: Path


class Shelf:
    """Each package is looked for once. What is fetched or unpacked is kept in `home`."""

    def __init__(
        self,
        manager: Manager,
        folders: Sequence[Path],
        archive: Archive | None,
        home: Path,
        progress: Progress,
    ) -> None:
        self._manager = manager
        self._archive = archive
        self._home = home
        self._progress = progress
        self._found: dict[tuple[str, str], PackageFile | None] = {}
        self._read: dict[Path, Package | None] = {}
        self.problems: dict[str, str] = {}
        """For each `NAME VERSION` that cannot be had, why not."""
        self._archive_problem = (
            "" if archive else "it is not on this machine, and --offline is given"
        )
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"--packages: there is no folder {folder}; correct the name")
        # The names of the user's own files do not matter, so they are all read.
        self._given = [file for folder in folders for file in self._files_in(folder)]
        for file in self._given:
            try:
                self._read[file] = manager.read(file)
            except SetupError as error:
                raise InputError(
                    f"{file} cannot be read ({error}); fetch it again, or remove it"
                ) from None

    def get(self, name: str, version: str, source: str) -> PackageFile | None:
        """`source` is the project that the package is built from, which some archives go by."""
        if (name, version) not in self._found:
            local = (each for each in self._local(name) if each.package.version == version)
            found = next(local, None) or self._fetch(name, version, source or name)
            self._found[name, version] = found
        return self._found[name, version]

    def versions(self, name: str) -> set[str]:
        versions = {each.package.version for each in self._local(name)}
        if self._archive and not self._archive_problem:
            try:
                versions.update(filter(None, self._archive.versions(name)))
            except (DownloadError, ValueError) as error:
                self._archive_problem = str(error)
        return versions

    def unpacked(self, file: PackageFile) -> Path:
        """Give a folder with the package's files. None of its scripts is run."""
        folder = self._home / "unpacked" / fingerprint(stamps([str(file.path)]))[:16]
        if not folder.exists():
            self._progress(Event("doing", f"unpacking {file.path.name}"))
            partial = empty(self._home / "unpacked" / "partial")
            try:
                self._manager.unpack(file.path, partial)
            except SetupError as error:
                raise SetupError(f"{file.path} cannot be unpacked: {error}") from None
            partial.rename(folder)
        return folder

    def _files_in(self, folder: Path) -> Iterator[Path]:
        is_package = re.compile(rf"(?!\._).*{self._manager.file_pattern}", re.IGNORECASE).fullmatch
        for place, _, names in sorted(os.walk(folder)):
            yield from (Path(place, name).absolute() for name in sorted(names) if is_package(name))

    @cached_property
    def _cached(self) -> list[Path]:
        folders = [*self._manager.caches, self._home / "fetched"]
        return [file for folder in folders for file in self._files_in(folder)]

    def _local(self, name: str) -> Iterator[PackageFile]:
        start = re.compile(rf"{re.escape(_without_architecture(name))}[-_]")
        for file in [*self._given, *(each for each in self._cached if start.match(each.name))]:
            package = self._package_in(file)
            if package and package.name == name:
                yield PackageFile(package, file)

    def _package_in(self, file: Path) -> Package | None:
        if file not in self._read:
            try:
                self._read[file] = self._manager.read(file)
            except SetupError:  # A cache may hold a file that was cut short.
                self._read[file] = None
        return self._read[file]

    def _fetch(self, name: str, version: str, source: str) -> PackageFile | None:
        wanted, file = f"{name} {version}", None
        problem = self._archive_problem or "the archive does not have it"
        incoming = self._home / "incoming" / fingerprint(wanted)[:16]
        if self._archive:
            self._progress(Event("doing", f"fetching {wanted}", task=wanted))
            incoming.mkdir(parents=True, exist_ok=True)
            if isinstance(self._manager, Dpkg):
                file = from_apts_sources(name, version, incoming)
        try:
            if self._archive and not (file or self._archive_problem):
                file = self._from_the_archive(self._archive, name, version, source, incoming)
        except (DownloadError, ValueError) as error:
            problem = str(error)
            if "cannot be reached" in problem:
                self._archive_problem = problem
        package = self._package_in(file) if file else None
        if not (file and package and (package.name, package.version) == (name, version)):
            self.problems[wanted] = problem
            return None
        kept = self._home / "fetched" / f"{_without_architecture(name)}_{incoming.name}_{file.name}"
        kept.parent.mkdir(exist_ok=True)
        return PackageFile(package, file.replace(kept))

    def _from_the_archive(
        self, archive: Archive, name: str, version: str, source: str, folder: Path
    ) -> Path | None:
        def tell(done: int, size: int) -> None:
            text = f"fetching {name} {version}, {megabytes(size)}"
            self._progress(
                Event("doing", text, task=f"{name} {version}", share=done / size if size else None)
            )

        for offer in archive.offers(name, version, source):
            ending = re.search(rf"{self._manager.file_pattern}$", offer.url)
            file = folder / f"package{ending[0] if ending else '.deb'}"
            if download(offer.url, file, offer.checksum, tell):
                if offer.is_signed and not offer.is_signed(file):
                    raise DownloadError(f"no key that this machine trusts has signed {offer.url}")
                return file
        return None


def _without_architecture(name: str) -> str:
    """Give the start of a package's file name: `mesa` for `mesa:i386` and for `mesa.i686`."""
    return re.split(r":|[.]i.86$", name)[0]
