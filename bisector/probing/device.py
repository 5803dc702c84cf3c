"""The device as the machine sees it: who may use it now, and what the kernel said about it."""

import fcntl
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bisector.process.strays import RUN
from bisector.text import plain

LOCK = "BISECT_DRIVER_LOCK"
_RESET = re.compile(
    r"GPU (?:HANG|reset|hung|lockup|recover|fault)|Xid|ring \S+ (?:timeout|stalled)|wedged"
    r"|(?:amdgpu|radeon|i915|xe|nouveau|panfrost|msm)\b.*(?:reset|timeout|fault|hang)",
    re.IGNORECASE,
)


def gpu_files() -> list[Path]:
    patterns = ("dri/renderD*", "kfd", "nvidia[0-9]*")
    return [path for pattern in patterns for path in sorted(Path("/dev").glob(pattern))]


def boot() -> str:
    """Changes when the machine starts anew."""
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def lock_file() -> Path:
    path = Path(os.environ.get(LOCK, "/tmp/bisect-driver-device.lock"))
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    return path


@contextmanager
def turn(*, alone: bool) -> Iterator[None]:
    """Wait for the device, across work directories and users. Runs on a CPU may share it."""
    if RUN in os.environ:  # started by a probe, which has the turn already
        yield
        return
    file = os.open(lock_file(), os.O_RDONLY)  # which is enough to lock it
    try:
        fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(file)


@contextmanager
def kernel_log() -> Iterator[Callable[[], str | None]]:
    """A function that gives the lines about a GPU that have come since, where they can be read."""
    try:
        file = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        yield lambda: None
        return

    def resets() -> str | None:
        records: list[str] = []
        with suppress(OSError):  # there are no more
            while len(records) < 10_000 and (record := os.read(file, 8192)):
                records.append(record.decode(errors="replace").partition(";")[2].split("\n")[0])
        return plain("\n".join(list(filter(_RESET.search, records))[:40])) or None

    try:
        with suppress(OSError):
            os.lseek(file, 0, os.SEEK_END)
        yield resets
    finally:
        os.close(file)
