"""Views of the file system, made with bubblewrap: to confine a build, or to enter a root."""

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
    """Its path. It is often installed where the kernel or a container does not let it work."""
    path = shutil.which("bwrap")
    trial = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "true"]
    works = path and subprocess.run([path, *trial], capture_output=True).returncode == 0
    return path if works else None


def view(mounts: Mounts) -> list[str]:
    """Options for these mounts, which include one of `/`. No mount point needs to exist.

    Bubblewrap makes a missing mount point, which fails in a read-only tree and litters a writable
    one. So the directories of `/` above such a point are put together from their entries.
    """
    how, base = mounts[TOP][0], Path(mounts[TOP][1])
    points = sorted(mounts.keys() - {TOP}, key=lambda point: len(point.parts))
    outermost = [point for point in points if not any(p in points for p in point.parents)]
    opened = {
        parent
        for point in outermost
        if not (source := base / point.relative_to(TOP)).exists() or source.is_symlink()
        for parent in point.parents
    }

    def lay(point: Path) -> Iterator[str | Path]:
        source = base / point.relative_to(TOP)
        if point in opened:
            names = os.listdir(source) if os.access(source, os.R_OK | os.X_OK) else []
            for name in names:
                yield from () if point / name in mounts else lay(point / name)
        elif point != TOP and source.is_symlink():
            yield from ("--symlink", os.readlink(source), point)
        else:
            yield from (f"{how}-try", source, point)

    # A later mount covers an earlier one, so the deepest has the last word.
    words = [*lay(TOP), *(word for point in points for word in (*mounts[point], point))]
    return [*map(str, words), *(["--remount-ro", "/"] if opened and how == "--ro-bind" else [])]


def seen_at(places: Mapping[Path, Path], argv: Sequence[str]) -> list[str]:
    """The command that runs `argv` with each value of `places` at the path that is its key."""
    mounts: dict[Path, list[str | Path]] = {TOP: ["--dev-bind", TOP]}
    mounts |= {point: ["--bind", real] for point, real in places.items()}
    return [bubblewrap() or "bwrap", *view(mounts), "--", *argv]
