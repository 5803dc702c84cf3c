"""Take turns on the machine's device, and read what the kernel logs about it."""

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
    r"|Timedout job|Fence expiration time out|Engine memory CAT error|MES failed to respond"
    r"|channel \d+ killed|NVRM: API mismatch"
    # A driver's name has to stand alone, or else `game.exe: segfault` would be xe's.
    r"|(?<![\w.-])(?:amdgpu|radeon|i915|xe|nouveau|panfrost|panthor|msm)(?:_\w+)?[\s:\]]"
    r".*(?:reset|timeout|(?<!seg)(?<!de)fault|(?<!c)hang)",
    re.IGNORECASE,
)
_RECORD_BYTES = 8192
"""A read of /dev/kmsg gives one record, and fails if the buffer is too small for it."""
# A wedged GPU can log without end, and the first lines say what happened.
_MOST_RECORDS = 10_000
_MOST_LINES = 40


def gpu_files() -> list[Path]:
    """List the device files of the machine's GPUs."""
    patterns = ("dri/renderD*", "kfd", "nvidia[0-9]*")
    return [path for pattern in patterns for path in sorted(Path("/dev").glob(pattern))]


def boot() -> str:
    """Give an id that changes whenever the machine boots."""
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def lock_file() -> Path:
    """Give the device's lock file, and create it for all users if it is missing."""
    path = Path(os.environ.get(LOCK, "/tmp/bisect-driver-device.lock"))
    with suppress(FileExistsError):
        path.touch(exist_ok=False)
        path.chmod(0o644)
    return path


@contextmanager
def turn(*, alone: bool) -> Iterator[None]:
    """Wait for the device, across work directories and users. Runs on a CPU may share it."""
    if RUN in os.environ:  # A probe started this process, and holds the lock already.
        yield
        return
    file = os.open(lock_file(), os.O_RDONLY)  # Another user's file can be locked this way too.
    try:
        fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(file)


def tells_of_a_gpu_fault(line: str) -> bool:
    """Say whether a line of the kernel's log is about a GPU's hang, fault or reset."""
    return _RESET.search(line) is not None and " segfault at " not in line


@contextmanager
def kernel_log(*, since_boot: bool = False) -> Iterator[Callable[[], str | None]]:
    """Watch the kernel's log, and yield a function that gives its new lines about a GPU.

    The function gives None if there are none, or if this user may not read the log.
    """
    try:
        file = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        yield lambda: None
        return

    def resets() -> str | None:
        records: list[str] = []
        with suppress(OSError):  # A read fails when there are no more records.
            while len(records) < _MOST_RECORDS and (record := os.read(file, _RECORD_BYTES)):
                # A record is `fields;message`, and may have more lines with details.
                message = record.decode(errors="replace").partition(";")[2]
                records.append(message.partition("\n")[0])
        about_a_gpu = list(filter(tells_of_a_gpu_fault, records))
        return plain("\n".join(about_a_gpu[:_MOST_LINES])) or None

    try:
        with suppress(OSError):
            os.lseek(file, 0, os.SEEK_SET if since_boot else os.SEEK_END)
        yield resets
    finally:
        os.close(file)
