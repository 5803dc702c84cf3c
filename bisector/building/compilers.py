"""Save compiles: with ccache, with precompiled headers, and by going on after an error."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from bisector.process import System
from bisector.storage import empty, write_whole

HEADERS = "BISECT_DRIVER_HEADERS"
LEVEL = "BISECT_DRIVER_LEVEL"
_COMPILER = re.compile(r"(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-\d+)?")
_LAUNCHER = Path(__file__).with_name("with-precompiled-headers")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*[<"]([\w/.+-]+\.h)[>"]', re.MULTILINE)
_CPP_FILES = (".cc", ".cpp", ".cxx")
_MOST_HEADERS = 30
_FEWEST_USERS = 2
_FLAGS_TO_GO_ON = {"ninja": "-k 0", "make": "-k"}


def path_that_goes_on(directory: Path, system: System, search: str) -> str:
    """Give a PATH on which ninja and make build all that they can, also after an error.

    The log then has every error, and a repair only has to compile what failed.
    """
    scripts = empty(directory / "going-on")
    for name, flags in _FLAGS_TO_GO_ON.items():
        if tool := system.which(name, search):
            _write_script(scripts / name, f'#!/bin/sh\nexec {shlex.quote(tool)} {flags} "$@"\n')
    return f"{scripts}{os.pathsep}{search}"


def ccache_variables(
    directory: Path, system: System, search: str, *, may_precompile: bool = False
) -> dict[str, str]:
    """Put ccache in front of the compilers on `search`, where it is installed and works."""
    ccache = system.which("ccache", search)
    if not ccache or system.run([ccache, "--version"]).returncode:
        return {}
    links = empty(directory / "compilers")
    launcher = links / _LAUNCHER.name
    _write_script(launcher, _LAUNCHER.read_text(encoding="utf-8"))
    for name in filter(_COMPILER.fullmatch, system.programs(search)):
        compiler = system.which(name, search)
        if not compiler or Path(compiler).resolve().name == "ccache":
            continue
        if may_precompile and "++" in name:
            command = shlex.join([str(launcher), compiler])
            _write_script(links / name, f'#!/bin/sh\nexec {command} "$@"\n')
        else:
            (links / name).symlink_to(ccache)
    variables = {
        "PATH": f"{links}{os.pathsep}{search}",
        "CCACHE_DIR": str(directory / "ccache"),
        "CCACHE_TEMPDIR": str(directory / "ccache" / "tmp"),
    }
    if system.conda:  # CMake looks for compilers under CMAKE_PREFIX_PATH before it looks on PATH.
        variables["CMAKE_C_COMPILER_LAUNCHER"] = ccache
        variables["CMAKE_CXX_COMPILER_LAUNCHER"] = str(launcher) if may_precompile else ccache
    return variables


def header_variables(folder: Path, source: Path, prefixes: Sequence[str]) -> dict[str, str]:
    """Have the headers precompiled that the source includes most, of those under `prefixes`.

    They are chosen once for each `folder`, since another choice would have to be compiled again.
    """
    header = folder / "headers"
    if not header.exists():
        included = Counter(
            name
            for file in sorted(source.rglob("*.c*"))
            if file.suffix in _CPP_FILES and file.is_file()
            for name in map(bytes.decode, _INCLUDE.findall(file.read_bytes()))
            if name.startswith(tuple(prefixes))
        )
        names = [name for name, n in included.most_common(_MOST_HEADERS) if n >= _FEWEST_USERS]
        write_whole(folder / "headers.names", "".join(f"{name}\n" for name in names))
        lines = (f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in names)
        write_whole(header, "".join(lines))
    return {HEADERS: str(header)}


def _write_script(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))
    path.chmod(0o755)
