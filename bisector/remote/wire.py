"""Messages between the harness and a host: a marked line of JSON, and bytes after it.

It has the standard library alone and runs on any Python 3, since it is also what sets a host up.
"""

import glob
import io
import json
import os
import platform
import shutil
import sys
import sysconfig
import tarfile
from typing import IO, Any

MARK = b"\x1ebisect-driver "


def framed(message: object, payload: bytes = b"") -> bytes:
    line = json.dumps([message, len(payload)], default=str)
    return b"\n" + MARK + line.encode() + b"\n" + payload


def receive(stream: "IO[bytes]") -> "tuple[Any, bytes]":
    """What a login script prints is passed over. Raises EOFError."""
    for line in stream:
        if line.startswith(MARK) and line.endswith(b"\n"):
            message, size = json.loads(line[len(MARK) :].decode())
            payload = stream.read(size)
            if len(payload) == size:
                return message, payload
    raise EOFError


def _unpack(archive: bytes, folder: str) -> None:
    """Make `folder` a Python with the archive's packages: the archive's own, or else this one."""
    unpacked = folder + ".packages"
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extraction_filter = lambda member, path: member  # they are the harness's own
        files.extractall(unpacked)
    if os.path.isdir(os.path.join(unpacked, "python")):
        os.rename(os.path.join(unpacked, "python"), folder)
        library = os.path.dirname(glob.glob(glob.escape(folder) + "/lib/python3.??/os.py")[0])
        packages = os.path.join(library, "site-packages")
    else:
        import venv

        venv.create(folder, symlinks=True)
        packages = sysconfig.get_path("purelib", "venv", {"base": folder})
    os.rename(unpacked, packages)


def _set_up() -> None:
    """Say what is here, take the harness's packages if they are not, and start its agent."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    home = os.path.join(cache, "bisect-driver", "host")
    runtimes = os.path.join(home, "runtimes")
    have = os.listdir(runtimes) if os.path.isdir(runtimes) else []
    python = {
        "version": sys.version_info[:2],
        "abi": sysconfig.get_config_var("SOABI"),
        "machine": platform.machine(),
        "runtimes": have,
    }
    sys.stdout.buffer.write(framed({"answer": python}))
    sys.stdout.buffer.flush()
    (key, name, work), archive = receive(sys.stdin.buffer)
    runtime = os.path.join(runtimes, key)
    if archive:
        partial = runtime + "." + str(os.getpid())
        _unpack(archive, partial)
        try:
            os.rename(partial, runtime)
        except OSError:  # another run was quicker
            shutil.rmtree(partial)
    program = os.path.join(runtime, "bin", "python")
    own = os.path.join(home, "work", name)
    os.execv(program, [program, "-Pm", "bisector.remote.agent", own, work])


if __name__ == "__main__":
    _set_up()
