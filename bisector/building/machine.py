"""What a build depends on besides its source: tools, variables and the system's libraries."""

import glob
import os
import platform
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from bisector.process import System
from bisector.storage import stamps
from bisector.text import fingerprint

_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "ld", "as", "llvm-config", "cmake", "meson")
_INHERITED = re.compile(
    r"CC|CXX|AR|LD|(C|CXX|CPP|LD|RUST)FLAGS|C(PLUS)?_INCLUDE_PATH|CPATH|(LD_)?LIBRARY_PATH"
    r"|PKG_CONFIG\w*|CMAKE_\w+|LLVM_\w+|(LIB)?CLANG_PATH|RUSTUP_TOOLCHAIN|SOURCE_DATE_EPOCH"
)
_MOST_BINARIES = 200
"""ldd is asked about this many files. The rest of a large install link to the same libraries."""
_SYSTEM = ["/usr/bin", "/usr/include", "/usr/lib*/pkgconfig", "/usr/lib/*/pkgconfig"]
_SYSTEM += ["/usr/share/pkgconfig", "/usr/local/*", "/etc/ld.so.cache"]


def inherited_variables(named: Collection[str]) -> dict[str, str]:
    """Pick those of the user's variables that the steps name, or that build systems read."""
    return {k: v for k, v in os.environ.items() if k in named or _INHERITED.fullmatch(k)}


def tool_stamps(required: Iterable[str], env: Mapping[str, str]) -> list[tuple[str, int, int]]:
    """Identify the usual compilers and build tools, and the required ones, by size and time."""
    tools = (*_TOOLS, *required, env.get("CC", "cc"), env.get("CXX", "c++"))
    paths = filter(None, (shutil.which(tool, path=env.get("PATH")) for tool in tools))
    return stamps(sorted(set(map(os.path.realpath, paths))))


def versions(required: Iterable[str], system: System, search: str | None) -> dict[str, str]:
    """List what another machine must share for its builds to stand in for this one's."""
    found = {"the architecture": platform.machine()}
    found["the C library"] = system.output("getconf GNU_LIBC_VERSION").strip()
    for tool in dict.fromkeys(("cc", "c++", "ld", *required)):
        path = system.which(tool, search)
        said = system.run([path, "--version"]).stdout.strip().partition("\n")[0] if path else None
        found[tool] = "missing" if said is None else said
    return found


def system_stamp() -> str:
    """Make a value that changes when a package is installed, which may cure a failed build."""
    return fingerprint(stamps(path for pattern in _SYSTEM for path in sorted(glob.glob(pattern))))


def system_libraries(files: Iterable[Path], prefix: Path) -> list[str]:
    """List the shared libraries outside `prefix` that these files are, or need."""
    binaries = []
    for path in sorted({file.resolve() for file in files if file.is_file()}):
        if ".so" in path.name or os.access(path, os.X_OK):
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF":
                    binaries.append(str(path))
    text = ""
    if binaries and (ldd := shutil.which("ldd")):
        command = [ldd, *binaries[:_MOST_BINARIES]]
        text = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    needed = {*binaries, *re.findall(r"=> (/.*) \(0x", text)}
    return sorted(path for path in needed if not Path(path).is_relative_to(prefix))
