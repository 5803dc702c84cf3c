"""Compile the small C libraries that are loaded into a probe's process."""

import os
import platform
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from bisector.errors import SetupError
from bisector.process.system import System
from bisector.text import fingerprint, plain

_ERROR_CHARACTERS = 600


def compile_library(sources: Sequence[Path], folder: Path, system: System) -> Path:
    """Build a shared library in `folder`, which must be visible inside `system`.

    It is built there, since a library for this machine's C library may not load in a root.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for source in sources:
        (folder / source.name).write_bytes(source.read_bytes())
    library = folder / "library.so"
    compiler = system.which("cc", None) or system.which("gcc", None)
    if compiler is None:
        raise SetupError("this needs a C compiler named `cc`; on Debian, install gcc and libc6-dev")
    units = [str(folder / source.name) for source in sources if source.suffix == ".c"]
    options = ["-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread"]
    run = system.run([compiler, *options, *units, "-o", str(library), "-ldl"])
    if run.returncode:
        said = plain(run.stderr)[-_ERROR_CHARACTERS:]
        raise SetupError(f"{compiler} cannot build a library; check its installation: {said}")
    return library


def cached_library(sources: Sequence[Path]) -> Path:
    """Build a shared library for this machine's own system, once."""
    contents = [source.read_text(encoding="utf-8") for source in sources]
    key = fingerprint(contents, platform.machine(), os.confstr("CS_GNU_LIBC_VERSION"))
    library = user_cache_path("bisect-driver") / "layers" / f"{key[:16]}.so"
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=library.parent) as scratch:
            compile_library(sources, Path(scratch), System()).replace(library)
    return library
