"""Write and read the gzipped tar file that hands a bisection over.

It has `contents.json`, and then each stored file under `objects/HASH`. No name in it is ever used
as a path: a file is stored under its hash once that has been checked.
"""

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from bisector.building.objects import DamagedError, Objects
from bisector.errors import InputError
from bisector.handover.record import FORMAT, Contents
from bisector.outputs.sharing import new_archive
from bisector.text import megabytes

LARGEST_CONTENTS = 32_000_000
_CONTENTS = "contents.json"
_PIECE = 1 << 19
_LARGEST_READ = 2 * _PIECE
_CURE = "have it made again with `bisect-driver export`"


class Refused(Exception):
    """Why a file cannot be an archive that `export` wrote."""


class _BoundedGzip(gzip.GzipFile):
    """`tarfile` reads a long header into memory at once, whatever size that claims to have."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _LARGEST_READ:
            raise Refused("it has an oversized header")
        return super().read(size)


def write_archive(output: Path, contents: Contents, objects: Objects) -> None:
    """Write the archive. An earlier one stays as it is until the new one is whole."""
    text = contents.model_dump_json().encode()
    if len(text) > LARGEST_CONTENTS:
        raise InputError(
            f"the list of these builds takes more than {megabytes(LARGEST_CONTENTS)}, which import "
            "refuses; prune the store with `bisect-driver cache`, or leave out --builds"
        )
    with new_archive(output, _CONTENTS) as archive:
        archive.add(_CONTENTS, text)
        for digest in contents.objects:
            archive.add(f"objects/{digest}", objects.path(digest))


def read_contents(path: Path, most_bytes: int) -> Contents:
    """Read the table of contents. An archive that says it is too large is read no further."""
    with _opened(path) as archive:
        contents = _contents(archive, path)
        if (size := sum(contents.objects.values())) > most_bytes:
            raise InputError(
                f"{path} unpacks to {megabytes(size)}, and `limits.store` allows "
                f"{megabytes(most_bytes)}; raise that, or ask for an archive without --builds"
            )
        if not contents.objects and (member := archive.next()):
            raise Refused(f"it has {member.name[:100]!r}, which it does not list")
        return contents


def unpack_objects(path: Path, contents: Contents, objects: Objects, disk: Path) -> None:
    """Store the files that the contents list. Anything else in the archive is an error."""
    size, free = sum(contents.objects.values()), shutil.disk_usage(disk).free
    if size > free:
        raise InputError(
            f"{path} unpacks to {megabytes(size)}, and {disk} has {megabytes(free)} free; make room"
        )
    expected = {f"objects/{digest}": size for digest, size in contents.objects.items()}
    with _opened(path) as archive:
        archive.next()
        while member := archive.next():
            if expected.pop(member.name, None) != member.size:
                raise Refused(f"it has {member.name[:100]!r}, which it does not list like this")
            objects.receive(member.name.removeprefix("objects/"), _pieces(archive, member))
        if expected:
            raise Refused("it lacks files that it lists")


@contextmanager
def _opened(path: Path) -> Iterator[tarfile.TarFile]:
    if not path.is_file():
        raise InputError(f"there is no file {path}; name one that `bisect-driver export` wrote")
    try:
        with _BoundedGzip(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            yield archive
    except (Refused, DamagedError) as error:
        raise InputError(f"{path} is refused: {error}; {_CURE}") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError):
        raise InputError(f"{path} is damaged, cut short or no such archive; {_CURE}") from None


def _pieces(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    if not member.isreg() or member.issparse():
        raise Refused(f"{member.name[:100]!r} is no plain file")
    file = archive.extractfile(member)
    assert file
    yield from iter(lambda: file.read(_PIECE), b"")


def _contents(archive: tarfile.TarFile, path: Path) -> Contents:
    member = archive.next()
    if member is None or member.name != _CONTENTS:
        raise Refused(f"it does not begin with {_CONTENTS}")
    if member.size > LARGEST_CONTENTS:
        raise Refused(f"its {_CONTENTS} is larger than {megabytes(LARGEST_CONTENTS)}")
    try:
        return Contents.model_validate_json(b"".join(_pieces(archive, member)))
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",) and first["type"] == "less_than_equal":
            raise InputError(
                f"{path} has format {first['input']}, and this release reads up to {FORMAT}; "
                "upgrade bisect-driver"
            ) from None
        where = ".".join(map(str, first["loc"]))[:200] or "its text"
        raise Refused(f"in {_CONTENTS}, {where} is wrong ({first['msg']})") from None
