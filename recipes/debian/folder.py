"""A folder of `.deb` files, as a source of versions."""

from __future__ import annotations

import hashlib
import shutil
import subprocess
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from urllib.parse import quote

import dpkg
from settings import InputError, Settings


@dataclass(frozen=True)
class Deb:
    path: Path
    control: str
    fields: Message
    digest: str


def read_folder(folder: Path) -> list[Deb]:
    """Read the packages for this machine. The files' names do not matter."""
    if not folder.is_dir():
        raise InputError(
            f"FROM: there is no folder {folder}; give apt, snapshot or a folder of .deb files"
        )
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() == ".deb"]
    # An archive that was made on macOS has a `._` file of attributes beside each real one.
    debs = [_read_deb(path) for path in paths if path.is_file() and not path.name.startswith("._")]
    distinct: dict[tuple[str, str], Deb] = {}
    for deb in debs:
        if deb.fields["Architecture"] in ("all", dpkg.architecture()):
            name, version = deb.fields["Package"], deb.fields["Version"]
            first = distinct.setdefault((name, version), deb)
            if first.digest != deb.digest:
                raise InputError(
                    f"{first.path} and {deb.path} differ, but both are {name} {version}; keep one"
                )
    return list(distinct.values())


def versions_in(folder: Path, package: str) -> dict[str, str]:
    """Map each version of the package to a hash of the files that it may be unpacked from."""
    debs = read_folder(folder)
    versions = {deb.fields["Version"] for deb in debs if deb.fields["Package"] == package}
    if not versions:
        others = ", ".join(sorted({deb.fields["Package"] for deb in debs})) or "none"
        raise InputError(
            f"{folder} has no .deb file of {package} for {dpkg.architecture()}; "
            f"the packages that it has are: {others}"
        )
    digests = {}
    for version in dpkg.oldest_first(versions):
        # Another version of the package has no bearing on this one. A library's may have.
        used = [
            deb.digest
            for deb in debs
            if deb.fields["Package"] != package or deb.fields["Version"] == version
        ]
        digests[version] = hashlib.sha256(" ".join(sorted(used)).encode()).hexdigest()[:16]
    return digests


def folder_line(settings: Settings, folder: Path) -> str:
    """Index the folder for apt, in the cache, and give the source that names the index."""
    index = settings.cache / "folder"
    shutil.rmtree(index, ignore_errors=True)
    index.mkdir(parents=True)
    entries = []
    for deb in read_folder(folder):
        name = f"{deb.digest}.deb"
        (index / name).symlink_to(deb.path)
        size = deb.path.stat().st_size
        entries.append(f"{deb.control}\nFilename: ./{name}\nSize: {size}\nSHA256: {deb.digest}\n")
    (index / "Packages").write_text("\n".join(entries), encoding="utf-8")
    for old in settings.cache.glob("lists/*_folder_*"):
        old.unlink()
    return f"deb [trusted=yes] copy:{quote(str(index))} ./"


def _read_deb(path: Path) -> Deb:
    try:
        control = dpkg.output("dpkg-deb", "--field", str(path)).strip()
    except subprocess.CalledProcessError as error:
        said = " ".join(error.stderr.split())
        raise InputError(f"{path} cannot be read ({said}); fetch it again, or remove it") from None
    digest = dpkg.output("sha256sum", "--zero", "--", str(path)).split()[0]
    return Deb(path, control, dpkg.paragraphs(control)[0], digest)
