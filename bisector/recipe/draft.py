"""Write a first recipe for a checkout, from the build system that it has."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from bisector.errors import InputError
from bisector.installed.icds import library_named_by


class _BuildSystem(NamedTuple):
    """The programs that a build system needs, and the steps that build and install with it."""

    requires: str
    steps: list[str]


_NINJA = 'ninja -C "$BUILD_DIR" -j "$JOBS" install'
_MESON = (
    'test -f "$BUILD_DIR/build.ninja" || meson setup "$BUILD_DIR" --prefix "$PREFIX" --libdir lib'
)
_CMAKE = (
    'cmake -S . -B "$BUILD_DIR" -G Ninja -DCMAKE_INSTALL_PREFIX="$PREFIX" '
    "-DCMAKE_INSTALL_LIBDIR=lib"
)
_CONFIGURE = [
    'cd "$BUILD_DIR" && "$SOURCE_DIR/configure" --prefix="$PREFIX"',
    'make -C "$BUILD_DIR" -j "$JOBS" install',
]
_MAKE = ['make -j "$JOBS"', 'make install PREFIX="$PREFIX" prefix="$PREFIX"']
# The first of these files that a checkout has decides its build system.
_SYSTEMS = {
    "meson.build": _BuildSystem("meson, ninja", [_MESON, _NINJA]),
    "CMakeLists.txt": _BuildSystem("cmake, ninja", [_CMAKE, _NINJA]),
    "configure.ac": _BuildSystem("autoreconf, make", ["autoreconf --install", *_CONFIGURE]),
    "configure": _BuildSystem("make", _CONFIGURE),
    "Makefile": _BuildSystem("make", _MAKE),
}
_NO_SYSTEM = _BuildSystem(
    "cc", ['echo "the recipe has no steps yet" >&2; exit 127    # build, and install']
)
_TEMPLATE = """\
version: 1
source:
  repo: {repo}
  # good: v1.0      # a commit that works; without one, the harness looks for one
  # bad: main       # a commit that shows the symptom; HEAD by default
build:
  requires: [{requires}]
  # Each step starts in $SOURCE_DIR. Everything must be installed under $PREFIX: if the project
  # writes its .icd file to /etc, add the option that moves it.
  steps:
{steps}
{driver}"""
_DRIVER_GUESSED = """\
driver:
  library: {library}    # under $PREFIX; guessed from {source}
probes:
  check: vector-add    # a shipped probe, a probe file, a .cl file, or {{command: ...}}
"""
_DRIVER_UNKNOWN = """\
# Name the OpenCL library, and a shipped probe such as vector-add or a .cl file can be the probe.
# driver:
#   library: lib/libdriver.so*
probes:
  check:
    command: echo "the recipe has no probe yet" >&2; exit 125    # 0 passes, and 125 cannot tell
"""


def write_draft(checkout: Path, output: Path) -> bool:
    """Write a recipe to `output`, which must not exist yet. Say whether it has build steps."""
    system = next((_SYSTEMS[name] for name in _SYSTEMS if (checkout / name).is_file()), _NO_SYSTEM)
    if system is _NO_SYSTEM and not (checkout / ".git").exists():
        raise InputError(f"{checkout} has none of {', '.join(_SYSTEMS)}; name a checkout's top")
    repo = os.path.relpath(checkout.resolve(), output.resolve().parent)
    text = _TEMPLATE.format(
        repo=json.dumps(repo, ensure_ascii=False),
        requires=system.requires,
        steps="\n".join(f"    - {step}" for step in system.steps),
        driver=_driver(checkout),
    )
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{output} exists; remove it, or name another with --output") from None
    return system is not _NO_SYSTEM


def _driver(checkout: Path) -> str:
    """Draft the driver and the probe, from the library that an .icd file names."""
    for icd in sorted(filter(Path.is_file, checkout.rglob("*.icd*"))):
        name = re.search(r"\blib[\w-]+(?=\.so)", library_named_by(icd))
        if name and icd.name.isprintable():
            return _DRIVER_GUESSED.format(library=f"lib/**/{name[0]}.so*", source=icd.name)
    return _DRIVER_UNKNOWN
