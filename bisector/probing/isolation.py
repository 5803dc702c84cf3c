"""Make one driver the only one on offer, and see afterwards which drivers were loaded."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bisector.installed.icds import system_drivers
from bisector.process import System

_LEAKS = ("OCL_ICD_", "OPENCL_LAYER", "OPENCL_VENDOR_PATH", "PYOPENCL_", "LD_DEBUG", "DASK_")
_CACHES = (
    "XDG_CACHE_HOME", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "MESA_GLSL_CACHE_DIR",
    "CUDA_CACHE_PATH", "NEO_CACHE_DIR", "cl_cache_dir", "AMD_COMGR_CACHE_DIR",
    "OPENCV_OPENCL_CACHE_DIR",
)  # fmt: skip
_LOADED = re.compile(r"file=(.+?) \[\d+\];  (dynamically loaded|needed) by (.+?) \[\d+\]$", re.M)
_INITIALISED = re.compile(r"calling init: (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Driver:
    """What a probe runs on."""

    identity: str
    """Changes when the files do."""
    library: Path | None = None
    """None where the probe needs no OpenCL, or where the library is `missing`."""
    missing: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    device: str | None = None
    search: tuple[Path, ...] = ()
    """Where its libraries are, which must win over any that the system has too."""
    system: System = field(default_factory=System)
    overlay: Path | None = None
    """A prefix whose files the probe is to see at `/`."""
    prefix: Path | None = None
    compiler: tuple[str, ...] = ()
    """Globs for the names of the libraries that must come from the prefix."""
    view: Path | None = None
    """A tree that is merged with the machine's files already, which the probe is to see at `/`."""


def isolated(
    driver: Driver, scratch: Path, *, as_file: bool, traced: bool = False
) -> dict[str, str]:
    """The user's environment, less what would let another driver or an old cache answer.

    The Khronos loader takes only a directory. The loader in pyopencl's wheel adds the wheel's own
    drivers to a directory, and not to a file. `as_file` chooses between the two.
    """
    env = {k: v for k, v in driver.system.probe_environ.items() if not k.startswith(_LEAKS)}
    env |= driver.env
    for name in ("SOURCE_DIR", "BUILD_DIR"):
        if name not in driver.env:
            env.pop(name, None)
    if driver.search:
        folders = [*map(str, driver.search), env.get("LD_LIBRARY_PATH")]
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, folders))
    for name in _CACHES:
        env[name] = str(scratch / "cache" / name.lower())
        Path(env[name]).mkdir(parents=True)
    env["OUTPUT_DIR"] = str(scratch / "output")
    (scratch / "output").mkdir()
    # The dynamic linker's trace misses nothing, however short a process's life is.
    (scratch / "loaded").mkdir()
    trace = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(scratch / "loaded" / "trace")}
    if driver.library is None:
        return env | (trace if traced else {})
    icd = scratch / "vendors" / "driver.icd"
    icd.parent.mkdir()
    icd.write_bytes(os.fsencode(driver.library) + b"\n")
    env.pop("OCL_ICD_FILENAMES", None)
    env["OCL_ICD_VENDORS"] = str(icd if as_file else icd.parent)
    return env | trace


@dataclass(frozen=True)
class Loaded:
    """What the processes of one run loaded."""

    ours: bool
    foreign: list[str]
    """Other drivers that were on offer, or were used in place of ours."""
    everything: set[str]

    @property
    def only_a_loader(self) -> bool:
        """Whether an OpenCL loader was loaded, and no driver."""
        has_a_loader = any(_stem(path).startswith("libOpenCL") for path in self.everything)
        return has_a_loader and not self.ours and not self.foreign


def loaded_by(scratch: Path, driver: Driver, layer: str | None = None) -> Loaded:
    """`layer` lists those that the harness gave the loader, which are no other drivers."""
    ours, foreign, everything = False, set(), set()
    for trace in (scratch / "loaded").iterdir():
        text = os.fsdecode(trace.read_bytes())
        paths = set(_INITIALISED.findall(text))
        everything |= paths
        if driver.library is None:
            continue
        real = os.path.realpath(driver.library)
        here = any(os.path.realpath(path) == real for path in paths)
        ours |= here
        by_name = {os.path.basename(path): path for path in paths}
        for name, how, parent in _LOADED.findall(text):
            path = name if "/" in name else by_name.get(name, "")
            if (
                path not in paths
                or path in (layer or "").split(":")
                or os.path.realpath(path) == real
            ):
                continue
            # Our driver may load any library itself, another driver included.
            offered = how != "needed" and os.path.basename(parent).startswith("libOpenCL")
            bypassed = not here and _stem(path) in _system_stems()
            if (offered and os.path.realpath(parent) != real) or bypassed:
                foreign.add(path)
    return Loaded(ours, sorted(foreign), everything)


def borrowed_libraries(loaded: Loaded, driver: Driver, more: Sequence[str]) -> list[str]:
    """List the compiler's libraries, and those named `more`, that did not come from the build."""
    prefix = driver.prefix
    if prefix is None:
        return []

    def is_ours(path: str) -> bool:
        places = [f"{prefix}{path}", f"{prefix}/usr{path}"] if driver.overlay else []
        return Path(path).is_relative_to(prefix) or any(map(os.path.lexists, places))

    names = (*driver.compiler, *more)
    wanted = (p for p in loaded.everything if any(fnmatch(os.path.basename(p), n) for n in names))
    return sorted(path for path in wanted if not is_ours(os.path.normpath(path)))


@cache
def pyopencl_has_a_loader() -> bool:
    """A wheel does. A distribution's pyopencl uses the system's, which may be Khronos's."""
    spec = find_spec("pyopencl")
    return bool(spec and spec.origin and Path(spec.origin).with_name(".libs").is_dir())


def _stem(library: str) -> str:
    return os.path.basename(library).partition(".so")[0]


@cache
def _system_stems() -> set[str]:
    return set(map(_stem, system_drivers()))
