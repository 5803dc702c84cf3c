"""Log the files and variables that a build's programs ask for, with a library loaded into each.

That needs no privileges, and works inside bubblewrap, roots and containers. It does not see into
a program that is linked statically, or that is started without `$LD_PRELOAD`.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bisector.storage import empty

LIBRARY = "bisect-driver-accesses.so"
_TABLE_BYTES = 2 << 20
"""The start of the log belongs to the library. This is a power of two."""


class Use(StrEnum):
    """What a program did, by its letter in the log."""

    READ = "R"
    WRITE = "W"
    LOOK = "L"
    LIST = "D"
    RUN = "X"
    VARIABLE = "V"


class Access(NamedTuple):
    """One entry of the log. `name` is an absolute path, or a variable."""

    use: str
    program: str
    name: str


@dataclass(frozen=True)
class AccessLog:
    """The log of one build. It stays empty if there is no library."""

    path: Path
    library: Path | None

    def shell(self, step: str) -> list[str]:
        """Give the command that runs a step and logs it.

        An outer shell sets the variables, so that bubblewrap or a wrapper is not logged too.
        """
        if self.library is None:
            return ["/bin/sh", "-c", step]
        outer = (
            f"export BISECT_DRIVER_ACCESSES={shlex.quote(str(self.path))}"
            f' LD_PRELOAD={shlex.quote(str(self.library))}"${{LD_PRELOAD:+:$LD_PRELOAD}}"'
            # Without this, a program with AddressSanitizer refuses to start behind the library.
            ' ASAN_OPTIONS="verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}";'
            ' exec /bin/sh -c "$1"'
        )
        return ["/bin/sh", "-c", outer, "sh", step]

    @property
    def variables(self) -> dict[str, str]:
        """Those that have a process logged, where no bubblewrap or wrapper starts it."""
        if self.library is None:
            return {}
        preloaded = ":".join(filter(None, [str(self.library), os.environ.get("LD_PRELOAD")]))
        asan = ":".join(filter(None, ["verify_asan_link_order=0", os.environ.get("ASAN_OPTIONS")]))
        return {
            "BISECT_DRIVER_ACCESSES": str(self.path),
            "LD_PRELOAD": preloaded,
            "ASAN_OPTIONS": asan,
        }

    def read(self) -> set[Access]:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(_TABLE_BYTES)
            entries = (entry.partition("\t") for entry in os.fsdecode(file.read()).split("\0"))
            return {Access(head[:1], head[1:], name) for head, _, name in entries if name}
        return set()


@contextmanager
def access_log(folder: Path, *, sees_tmp: bool) -> Iterator[AccessLog]:
    """Start a log in `folder`. `sees_tmp` says whether the build has this machine's /tmp."""
    path = empty(folder) / "log"
    path.touch()
    os.truncate(path, _TABLE_BYTES)
    with ExitStack() as stack:
        home: Path | None = folder
        if re.search("[ :$]", str(folder)):  # `$LD_PRELOAD` has no way to quote these.
            home = Path(stack.enter_context(TemporaryDirectory(dir="/tmp"))) if sees_tmp else None
        library = None
        if home and (code := _compiled()):
            library = home / LIBRARY
            library.write_bytes(code)
        yield AccessLog(path, library)


@cache
def _compiled() -> bytes | None:
    """Compile the library, or give None if this machine's C compiler cannot.

    It is not linked against the C library, so it asks for no version of it and loads in old roots.
    """
    source = Path(__file__).with_name("accesses.c")
    options = ["-std=gnu11", "-shared", "-fPIC", "-nostdlib", f"-DTABLE_BYTES={_TABLE_BYTES}"]
    options += ["-fno-stack-protector", "-Wl,--no-as-needed", "-l:libdl.so.2"]
    with suppress(OSError), TemporaryDirectory() as folder:
        library = Path(folder, LIBRARY)
        command = ["cc", str(source), *options, "-o", str(library)]
        subprocess.run(command, capture_output=True, env={**os.environ, "CCACHE_DISABLE": "1"})
        return library.read_bytes()
    return None
