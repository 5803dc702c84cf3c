"""Check an imported list of files, so that restoring it writes only inside its own directory."""

import stat
from pathlib import Path, PurePosixPath
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from bisector.building.objects import Entry, Manifest, Objects
from bisector.handover.archive import LARGEST_CONTENTS, Refused

T = TypeVar("T")
_Name = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=4096)]
_Mode = Annotated[int, Field(ge=0, le=0o177777)]
_Time = Annotated[int, Field(ge=0, lt=2**63)]
_MANIFEST = TypeAdapter(dict[_Name, tuple[_Mode, _Name, _Time]])
_NAMES = TypeAdapter(list[str])
_SPECIAL_BITS = stat.S_ISUID | stat.S_ISGID


def checked_manifest(objects: Objects, digest: str, there: Path, here: Path) -> Manifest:
    """Read the manifest. A link into the work directory `there` now leads into `here`."""
    manifest: Manifest = {}
    for name, (mode, content, mtime) in _read(_MANIFEST, objects, digest).items():
        parent = name.rpartition("/")[0]
        # A file below a link could be written anywhere.
        in_a_folder = not parent or (parent in manifest and stat.S_ISDIR(manifest[parent].mode))
        if not in_a_folder or {"", ".", "..", ".git"} & set(name.split("/")):
            raise Refused(f"a build has the file {name[:100]!r}, which is not inside it")
        if stat.S_ISLNK(mode) and content:
            if PurePosixPath(content).is_relative_to(there):
                content = str(here / PurePosixPath(content).relative_to(there))
        elif not stat.S_ISDIR(mode) and not (stat.S_ISREG(mode) and _is_stored(objects, content)):
            raise Refused(f"a build's {name[:100]!r} is missing or is no plain file")
        manifest[name] = Entry(mode & ~_SPECIAL_BITS, content, mtime)
    return manifest


def checked_names(objects: Objects, digest: str) -> list[str]:
    """Read the list of the source files that a build read."""
    return _read(_NAMES, objects, digest)


def _is_stored(objects: Objects, digest: str) -> bool:
    return len(digest) == 64 and digest.isalnum() and objects.path(digest).is_file()


def _read(kind: TypeAdapter[T], objects: Objects, digest: str) -> T:
    if not _is_stored(objects, digest) or objects.path(digest).stat().st_size > LARGEST_CONTENTS:
        raise Refused("a list of files is missing or too large")
    try:
        return kind.validate_json(objects.path(digest).read_bytes())
    except ValidationError:
        raise Refused("a list of files is unreadable") from None
