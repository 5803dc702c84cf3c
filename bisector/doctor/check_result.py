"""What a check says, and the command that installs the tools which it misses."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "problem"]

_PACKAGES = {
    "bwrap": "bubblewrap",
    "c++": "g++",
    "cc": "gcc",
    "libOpenCL": "ocl-icd-libopencl1",
    "autoreconf": "autoconf",
    "libtoolize": "libtool",
    "python": "python-is-python3",
    "apt-get": "apt",
    "dpkg-deb": "dpkg",
    "ninja": "ninja-build",
}
"""The Debian package that has each tool."""


@dataclass(frozen=True)
class CheckResult:
    """A `problem` stops a bisection. A `warning` makes it slower or tells less."""

    level: Level
    text: str
    tool: str | None = None
    """What to install."""


def install_command(tools: Iterable[str]) -> str | None:
    """Write the apt command for these tools. An unknown one is taken to name its own package."""
    names = [tool for tool in tools if tool and "/" not in tool]
    packages = {_PACKAGES.get(n, re.sub(r"^llvm-config(.*)", r"llvm\1-dev", n)) for n in names}
    install = shlex.join(["sudo", "apt-get", "install", *sorted(packages)])
    return f"sudo apt-get update && {install}" if packages else None
