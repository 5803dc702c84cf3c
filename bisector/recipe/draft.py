"""Write a first recipe for a checkout, from the build system that it has."""

import json
import os
import re
from pathlib import Path

from bisector.errors import InputError

_NINJA = 'ninja -C "$BUILD_DIR" -j "$JOBS" install'
_CONFIGURE = (
    'cd "$BUILD_DIR" && "$SOURCE_DIR/configure" --prefix="$PREFIX"',
    'make -C "$BUILD_DIR" -j "$JOBS" install',
)
_SYSTEMS = {
    "meson.build": (
        "meson, ninja",
        'test -f "$BUILD_DIR/build.ninja" || meson setup "$BUILD_DIR" --prefix "$PREFIX" '
        "--libdir lib",
        _NINJA,
    ),
    "CMakeLists.txt": (
        "cmake, ninja",
        'cmake -S . -B "$BUILD_DIR" -G Ninja -DCMAKE_INSTALL_PREFIX="$PREFIX" '
        "-DCMAKE_INSTALL_LIBDIR=lib",
        _NINJA,
    ),
    "configure.ac": ("autoreconf, make", "autoreconf --install", *_CONFIGURE),
    "configure": ("make", *_CONFIGURE),
    "Makefile": ("make", 'make -j "$JOBS"', 'make install PREFIX="$PREFIX" prefix="$PREFIX"'),
}
_BLANK = ("cc", 'echo "the recipe has no steps yet" >&2; exit 127    # build, and install')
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
_KNOWN = """\
driver:
  library: {library}    # under $PREFIX; guessed from {source}
probes:
  check: vector-add    # a shipped probe, a probe file, a .cl file, or {{command: ...}}
"""
_UNKNOWN = """\
# Name the OpenCL library, and a shipped probe such as vector-add or a .cl file can be the probe.
# driver:
#   library: lib/libdriver.so*
probes:
  check:
    command: echo "the recipe has no probe yet" >&2; exit 125    # 0 passes, and 125 cannot tell
"""


def write_draft(checkout: Path, output: Path) -> None:
    """Never replaces a file."""
    system = next((name for name in _SYSTEMS if (checkout / name).is_file()), None)
    if system is None and not (checkout / ".git").exists():
        raise InputError(f"{checkout} has none of {', '.join(_SYSTEMS)}; name a checkout's top")
    requires, *steps = _SYSTEMS[system] if system else _BLANK
    repo = os.path.relpath(checkout.resolve(), output.resolve().parent)
    text = _TEMPLATE.format(
        repo=json.dumps(repo, ensure_ascii=False),
        requires=requires,
        steps="\n".join(f"    - {step}" for step in steps),
        driver=_driver(checkout),
    )
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{output} exists; remove it, or name another with --output") from None


def _driver(checkout: Path) -> str:
    for icd in sorted(filter(Path.is_file, checkout.rglob("*.icd*"))):
        name = re.search(r"\blib[\w-]+(?=\.so)", icd.read_text(errors="replace"))
        if name and icd.name.isprintable():
            return _KNOWN.format(library=f"lib/**/{name[0]}.so*", source=icd.name)
    return _UNKNOWN
