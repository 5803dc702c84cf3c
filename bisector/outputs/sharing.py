"""The one way out. All that is made to be shared is written here, without what is private.

Secrets were masked when they were recorded. They are masked again for what an older release
stored, and the path of the home folder becomes `~`.
"""

import io
import os
import re
import tarfile
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePath
from typing import TypeVar

from bisector.errors import InputError
from bisector.masking import STAND_IN, is_secret_name, masked, remember, with_each_text
from bisector.probing.keys import DRIVER_VARIABLE
from bisector.storage import remove, write_whole
from bisector.text import plain

T = TypeVar("T")

_SHORTEST_HIDDEN_VALUE = 12
"""A shorter value, such as `1` or `xterm`, turns up in text by chance, so it is left alone."""
_ASSIGNMENT = re.compile(r"(?m)^(?:export |declare -x )?(\w+)=.*$")
_ENVIRONMENT_DUMP = re.compile(r"(?m)^(?:export |declare -x )?PATH=")
"""A log that sets PATH probably holds the output of `env`."""
_KEY_FILE = re.compile(
    r"id_(?:rsa|dsa|ecdsa|ed25519)\w*|.*\.(?:pem|key|p12|pfx|jks|keystore|kdbx|ppk|env)|_?netrc"
)
_CODE_SUFFIXES = (".c", ".h", ".cc", ".cpp", ".hpp", ".cl", ".ll", ".bc", ".so", ".o", ".a", ".inc")
"""A file such as `token.h` or `sort_key.cl` is code, whatever its name says."""
_COMPRESSION_LEVEL = 3
"""Builds and data are large, and a higher level takes several times as long for a tenth less."""


def shareable_text(text: str) -> str:
    text = STAND_IN.sub(r"$\1", masked(text))
    return _home(os.path.expanduser("~")).sub("~", text)


def shareable(data: T) -> T:
    """Copy text, a record or a collection, with nothing private in it."""
    return with_each_text(data, shareable_text)


def publish(path: Path, text: str) -> None:
    write_whole(path, shareable_text(text))


@cache
def _home(folder: str) -> re.Pattern[str]:
    homes = {folder, os.path.realpath(folder)} - {"/"}
    return re.compile(rf"(?<![\w.-])(?:{_any_of(homes)})(?![\w.-])")


def shareable_file(content: bytes) -> bytes:
    """Clean a recipe or a script, in which an assignment may give a secret away too."""

    def cleaned(line: re.Match[str]) -> str:
        is_secret = line[1].isupper() and is_secret_name(line[1]) and "$" not in line[0]
        return f"{line[0].partition('=')[0]}=HIDDEN" if is_secret else line[0]

    return os.fsencode(_ASSIGNMENT.sub(cleaned, shareable_text(os.fsdecode(content))))


def why_private(name: PurePath) -> str | None:
    """Say why a file with this relative path stays out of an archive, unless it is asked for."""
    if any(part.startswith(".") for part in name.parts):
        return "it is hidden"
    is_named_so = any(map(is_secret_name, name.parts)) and name.suffix not in _CODE_SUFFIXES
    return "it may hold a key" if is_named_so or _KEY_FILE.fullmatch(name.name) else None


class Archive:
    """A gzipped tar file that is being written."""

    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar

    def add(self, name: str, content: bytes | Path) -> None:
        entry = tarfile.TarInfo(name)
        entry.mtime = int(time.time())
        if isinstance(content, bytes):
            entry.size, entry.mode = len(content), 0o755 if content.startswith(b"#!") else 0o644
            self._tar.addfile(entry, io.BytesIO(content))
        else:
            entry.size = content.stat().st_size
            with content.open("rb") as file:
                self._tar.addfile(entry, file)


@contextmanager
def new_archive(output: Path, first_name: str) -> Iterator[Archive]:
    """Write an archive. It replaces only one of its own kind, whose first file has this name."""
    if os.path.lexists(output) and not _may_replace(output, first_name):
        raise InputError(
            f"--output: {output} is not an archive that this command wrote; name another"
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    partial = output.with_name(f".{output.name}.partial")
    try:
        with tarfile.open(partial, "w:gz", compresslevel=_COMPRESSION_LEVEL) as tar:
            yield Archive(tar)
        partial.replace(output)
    finally:
        remove(partial)


def _may_replace(output: Path, first_name: str) -> bool:
    if not output.is_file() or output.stat().st_size == 0:
        return output.is_file()
    try:
        with tarfile.open(output, "r:gz") as tar:
            first = tar.next()
    except (tarfile.TarError, EOFError):
        return False
    return first is not None and PurePath(first.name).name == first_name and not first.uname


class Scrubber:
    """A stricter filter for reports, whose logs may show any of the user's variables."""

    def __init__(self, public: Collection[str], facts: Collection[str]) -> None:
        """Look up what has to be hidden in the environment.

        `public` names the variables that may be shown. `facts` is text that the report is about,
        such as a hash, which stays even if a variable holds it too.
        """
        remember(os.environ)
        self._public = public
        self._names = {
            value: name
            for name, value in os.environ.items()
            if len(value) >= _SHORTEST_HIDDEN_VALUE
            and not (self._is_public(name) or os.path.exists(value))
            and not any(value in fact for fact in facts)
        }
        self._values = re.compile(_any_of(sorted(self._names, key=len, reverse=True)))

    def clean(self, data: T) -> T:
        return with_each_text(data, self._clean_text)

    def _clean_text(self, text: str) -> str:
        text = self._values.sub(lambda match: f"${self._names[match[0]]}", masked(plain(text)))
        in_dump = _ENVIRONMENT_DUMP.search(text) is not None

        def cleaned(line: re.Match[str]) -> str:
            name = line[1]
            is_private = not self._is_public(name) and (in_dump or name in os.environ)
            is_secret = name.isupper() and is_secret_name(name)
            return "(a variable)" if is_private or is_secret else line[0]

        return shareable_text(_ASSIGNMENT.sub(cleaned, text))

    def _is_public(self, name: str) -> bool:
        return name in self._public or DRIVER_VARIABLE.fullmatch(name) is not None


def _any_of(texts: Iterable[str]) -> str:
    """Make a pattern that matches any of the texts, and never matches if there are none."""
    return "|".join(map(re.escape, texts)) or "(?!)"
