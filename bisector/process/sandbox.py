"""Make bubblewrap's views of the file system, to confine a build or to enter a root."""

import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

Mounts = Mapping[Path, Sequence[str | Path]]
"""For each mount point, the words of bubblewrap's option that come before it."""

TOP = Path("/")


@cache
def bubblewrap() -> str | None:
    """Give bubblewrap's path, or None if it is missing or does not work.

    It is tried once, since it is often installed where the kernel or a container forbids it.
    """
    path = shutil.which("bwrap")
    trial = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "true"]
    works = path and subprocess.run([path, *trial], capture_output=True).returncode == 0
    return path if works else None


def view(mounts: Mounts) -> list[str]:
    """Give bubblewrap's options for these mounts, which must include one of `/`.

    No mount point needs to exist. Bubblewrap would create a missing one, which fails in a read-only
    tree and leaves a directory behind in a writable one. So each directory above such a point is
    not mounted whole: its entries are mounted one by one.
    """
    how, base = mounts[TOP][0], Path(mounts[TOP][1])
    points = sorted(mounts.keys() - {TOP}, key=lambda point: len(point.parts))
    outermost = [point for point in points if not any(p in points for p in point.parents)]
    opened = {
        parent
        for point in outermost
        if not os.path.exists(source := base / point.relative_to(TOP)) or source.is_symlink()
        for parent in point.parents
    }

    def lay(point: Path) -> Iterator[str | Path]:
        source = base / point.relative_to(TOP)
        if point in opened:
            names = os.listdir(source) if os.access(source, os.R_OK | os.X_OK) else []
            for name in names:
                if point / name not in mounts:
                    yield from lay(point / name)
        elif point != TOP and source.is_symlink():
            yield from ("--symlink", os.readlink(source), point)
        elif not _is_deleted(source):
            yield from (f"{how}-try", source, point)

    # A later mount covers an earlier one, so the deepest mounts go last.
    words = [*lay(TOP), *(word for point in points for word in (*mounts[point], point))]
    if opened and how == "--ro-bind":
        words += ["--remount-ro", "/"]
    return [str(word) for word in words]


def seen_at(places: Mapping[Path, Path], argv: Sequence[str]) -> list[str]:
    """Give a command that runs `argv` with each value of `places` mounted at its key."""
    mounts: dict[Path, list[str | Path]] = {TOP: ["--dev-bind", TOP]}
    mounts |= {point: ["--bind", real] for point, real in places.items()}
    return [bubblewrap() or "bwrap", *view(mounts), "--", *argv]


def _is_deleted(path: Path) -> bool:
    """Inside a sandbox, what was deleted outside is still listed, and cannot be mounted again."""
    try:
        return path.stat().st_nlink == 0
    except OSError:
        return False
