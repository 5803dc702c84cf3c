"""What a build depends on besides its source: tools, variables and the system's libraries."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from bisector.recipe import Recipe
from bisector.recipe.named import digests, expand, files_in, listed_files, variables_in
from bisector.storage import empty
from bisector.text import fingerprint

_TOOLS = ("cc", "c++", "gcc", "g++", "clang", "ld", "as", "llvm-config", "cmake", "meson")
_INHERITED = re.compile(
    r"CC|CXX|AR|LD|(C|CXX|CPP|LD|RUST)FLAGS|C(PLUS)?_INCLUDE_PATH|CPATH|(LD_)?LIBRARY_PATH"
    r"|PKG_CONFIG\w*|CMAKE_\w+|LLVM_\w+|(LIB)?CLANG_PATH|RUSTUP_TOOLCHAIN|SOURCE_DATE_EPOCH"
)
_OURS = {"SOURCE_DIR", "BUILD_DIR", "PREFIX", "JOBS", "COMMIT", "PWD", "OLDPWD", "PATH", "TMPDIR"}
_COMPILER = re.compile(r"(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-\d+)?")
_SYSTEM = ["/usr/bin", "/usr/include", "/usr/lib*/pkgconfig", "/usr/lib/*/pkgconfig"]
_SYSTEM += ["/usr/share/pkgconfig", "/usr/local/*", "/etc/ld.so.cache"]


class Inputs:
    """The part of a build's key that is the same for every commit."""

    def __init__(self, recipe: Recipe, env: Mapping[str, str], writable: list[Path]) -> None:
        """`env` is what the recipe adds to the environment, with `$PREFIX` and the like."""
        build, full = recipe.spec.build, {**os.environ, **env}
        search = full.get("PATH")
        requires = [expand(tool, full) for tool in build.requires]
        for n, tool in enumerate(requires):
            if not shutil.which(tool, path=search):
                recipe.document.fail(
                    ("build", "requires", n), f"the tool {tool} is missing; install it first"
                )
        try:
            files = listed_files(build.files, recipe.directory)
        except FileNotFoundError as error:
            recipe.document.fail(
                ("build", "files"), f"nothing matches {error}; correct or remove it"
            )
        texts = [*build.steps, *build.env.values()]
        files += [
            file
            for text in texts
            for file in files_in(text, full, None)
            if not any(file.resolve().is_relative_to(place) for place in writable)
        ]
        small = [file for file in files if file.stat().st_size < 1 << 16]
        self.names_commit = "COMMIT" in variables_in(texts) or any(
            b"COMMIT" in file.read_bytes() for file in small if os.access(file, os.R_OK)
        )
        """Then two commits with one tree may still build differently."""
        tools = (*_TOOLS, *requires, full.get("CC", "cc"), full.get("CXX", "c++"))
        found = sorted({Path(p).resolve() for t in tools if (p := shutil.which(t, path=search))})
        named = variables_in(texts) - _OURS
        self.key = fingerprint(
            build.steps,
            build.env,
            {name: value for name, value in env.items() if name in named | {*recipe.spec.vars}},
            env["PREFIX"],
            {k: v for k, v in os.environ.items() if k in named or _INHERITED.fullmatch(k)},
            digests(files),
            stamps(map(str, found)),
        )


def stamps(paths: Iterable[str]) -> list[tuple[str, int, int]]:
    """Sizes and times, which stand in for the contents of large files of the system."""
    found = [(path, os.stat(path)) for path in paths if os.path.exists(path)]
    return [(path, status.st_size, status.st_mtime_ns) for path, status in found]


def system_stamp() -> str:
    """Changes when a package is installed, which may be what a failed build was missing."""
    return fingerprint(stamps(path for pattern in _SYSTEM for path in sorted(glob.glob(pattern))))


def system_libraries(files: Iterable[Path], prefix: Path) -> list[str]:
    """The shared libraries outside `prefix` that these files are, or need."""
    binaries = []
    for path in sorted({file.resolve() for file in files if file.is_file()}):
        if ".so" in path.name or os.access(path, os.X_OK):
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF":
                    binaries.append(str(path))
    text = ""
    if binaries and (ldd := shutil.which("ldd")):
        command = [ldd, *binaries[:200]]
        text = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    needed = {*binaries, *re.findall(r"=> (/.*) \(0x", text)}
    return sorted(path for path in needed if not Path(path).is_relative_to(prefix))


def ccache_variables(directory: Path, search: str) -> dict[str, str]:
    """Put ccache in front of the compilers on `search`, where it is installed and works."""
    ccache = shutil.which("ccache", path=search)
    if not ccache or subprocess.run([ccache, "--version"], capture_output=True).returncode:
        return {}
    links = empty(directory / "compilers")
    folders = [f for f in search.split(os.pathsep) if os.access(f, os.R_OK) and os.path.isdir(f)]
    names = {name for folder in folders for name in os.listdir(folder) if _COMPILER.fullmatch(name)}
    for name in names:
        compiler = shutil.which(name, path=search)
        if compiler and Path(compiler).resolve().name != "ccache":
            (links / name).symlink_to(ccache)
    return {
        "PATH": f"{links}{os.pathsep}{search}",
        "CCACHE_DIR": str(directory / "ccache"),
        "CCACHE_TEMPDIR": str(directory / "ccache" / "tmp"),
    }
