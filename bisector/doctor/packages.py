"""Which Debian package has a tool."""

import re
import shlex
from collections.abc import Iterable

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


def install_command(tools: Iterable[str]) -> str | None:
    """Write the apt command for these tools. An unknown one is taken to name its own package."""
    names = [tool for tool in tools if tool and "/" not in tool]
    packages = {_PACKAGES.get(n, re.sub(r"^llvm-config(.*)", r"llvm\1-dev", n)) for n in names}
    install = shlex.join(["sudo", "apt-get", "install", *sorted(packages)])
    return f"sudo apt-get update && {install}" if packages else None
