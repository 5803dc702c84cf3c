"""Check an imported list of files, so that restoring it writes only inside its own directory."""

import stat
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from bisector.building.objects import Entry, Manifest, Objects
from bisector.handover.archive import LARGEST_CONTENTS

_Name = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=4096)]
_Mode = Annotated[int, Field(ge=0, le=0o177777)]
_Time = Annotated[int, Field(ge=0, lt=2**63)]
_MANIFEST = TypeAdapter(dict[_Name, tuple[_Mode, _Name, _Time]])
_NAMES = TypeAdapter(list[str])
_SPECIAL_BITS = stat.S_ISUID | stat.S_ISGID


class BadManifest(Exception):
    """A list of files that no build can have left. The message says why."""


def checked_manifest(objects: Objects, digest: str, there: Path, here: Path) -> Manifest:
    """Read the manifest. A link into the work directory `there` now leads into `here`."""
    try:
        entries = _MANIFEST.validate_json(_text(objects, digest))
    except ValidationError:
        raise BadManifest("a list of files is unreadable") from None
    manifest: Manifest = {}
    for name, (mode, content, mtime) in entries.items():
        parent = name.rpartition("/")[0]
        # A file below a link could be written anywhere.
        in_a_folder = not parent or (parent in manifest and stat.S_ISDIR(manifest[parent].mode))
        if not in_a_folder or {"", ".", "..", ".git"} & set(name.split("/")):
            raise BadManifest(f"a build has the file {name[:100]!r}, which is not inside it")
        if stat.S_ISLNK(mode) and content:
            if PurePosixPath(content).is_relative_to(there):
                content = str(here / PurePosixPath(content).relative_to(there))
        elif not stat.S_ISDIR(mode) and not (stat.S_ISREG(mode) and _is_stored(objects, content)):
            raise BadManifest(f"a build's {name[:100]!r} is missing or is no plain file")
        manifest[name] = Entry(mode & ~_SPECIAL_BITS, content, mtime)
    return manifest


def checked_names(objects: Objects, digest: str) -> list[str]:
    """Read the list of the source files that a build read."""
    try:
        return _NAMES.validate_json(_text(objects, digest))
    except ValidationError:
        raise BadManifest("a list of source files is unreadable") from None


def _is_stored(objects: Objects, digest: str) -> bool:
    return len(digest) == 64 and digest.isalnum() and objects.path(digest).is_file()


def _text(objects: Objects, digest: str) -> bytes:
    if not _is_stored(objects, digest) or objects.path(digest).stat().st_size > LARGEST_CONTENTS:
        raise BadManifest("a list of files is missing or too large")
    return objects.path(digest).read_bytes()
