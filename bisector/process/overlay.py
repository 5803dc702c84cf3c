"""Show a command the prefix's files at `/`, as if the packages in it had been installed.

A packaged driver has paths such as `/usr/share/pocl` compiled in, and may need a newer C library
than the machine has. An overlay file system would serve, but many kernels and containers refuse one
to an ordinary user. So the two trees are merged into one of symbolic links, which is then mounted.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from bisector.errors import SetupError
from bisector.process.sandbox import TOP, bubblewrap, view
from bisector.process.system import OUTSIDE
from bisector.storage import empty, remove
from bisector.text import fingerprint

_SYSTEM_FOLDERS = ("bin", "etc", "lib", "lib32", "lib64", "opt", "sbin", "usr")
_MOST_KEPT = 6
"""A tree has thousands of links and takes seconds to make, so the latest are kept."""


def with_overlay(argv: Sequence[str], prefix: Path, scratch: Path) -> list[str]:
    """Give a command that runs `argv` with the prefix laid over the machine's own files."""
    return in_tree(argv, _merged_tree(prefix, scratch.parent / "cache" / "overlays"))


def in_tree(argv: Sequence[str], merged: Path) -> list[str]:
    """Give a command that runs `argv` with a merged tree's folders at `/`."""
    bwrap = bubblewrap()
    if bwrap is None:
        raise SetupError("running with other packages needs a working bubblewrap; install it")
    mounts: dict[Path, list[str | Path]] = {TOP: ["--dev-bind", TOP], OUTSIDE: ["--dev-bind", TOP]}
    for folder in merged.iterdir():
        mounts[TOP / folder.name] = ["--ro-bind", folder]
    return [bwrap, *view(mounts), "--", *argv]


def is_in_the_system(path: str) -> bool:
    """Say whether an absolute path is among those that a merged tree can replace."""
    return path.count("/") > 1 and path.split("/")[1] in _SYSTEM_FOLDERS


def _merged_tree(prefix: Path, cache: Path) -> Path:
    """Make the tree of links, or find the one that was made for the same names of files."""
    folders = [prefix / name for name in _SYSTEM_FOLDERS]
    folders = [folder for folder in folders if folder.is_dir() and not folder.is_symlink()]
    names = [_names_under(folder, TOP / folder.name) for folder in folders]
    merged = cache / fingerprint(prefix, names)[:16]
    if not merged.is_dir():
        partial = empty(cache / "partial")
        for old in sorted(cache.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
            remove(old)
        for folder in folders:
            # Where `/lib` is a link to `/usr/lib`, a package's `lib` belongs there too.
            _merge(folder, (TOP / folder.name).resolve(), partial)
        partial.rename(merged)
    return merged


def _names_under(ours: Path, place: Path) -> list[object]:
    """List all that the merged tree depends on. A directory's time changes with its names."""
    names: list[object] = [place, place.stat().st_mtime_ns if os.path.isdir(place) else None]
    for entry in sorted(os.scandir(ours), key=lambda each: each.name):
        if entry.is_dir(follow_symlinks=False):
            names += _names_under(Path(entry.path), place / entry.name)
        else:
            names.append((entry.path, os.readlink(entry) if entry.is_symlink() else None))
    return names


def _merge(ours: Path, place: Path, merged: Path) -> None:
    """Link the entries of `ours` into the merged tree, at the machine's directory `place`."""
    folder = opened(place, merged)
    for entry in os.scandir(ours):
        link = folder / entry.name
        if entry.is_dir(follow_symlinks=False):
            _merge(Path(entry.path), place / entry.name, merged)
        elif link.is_symlink() or not link.exists():
            link.unlink(missing_ok=True)
            link.symlink_to(os.readlink(entry) if entry.is_symlink() else entry.path)


def opened(place: Path, merged: Path) -> Path:
    """Make `place` a real directory of the merged tree, with a link to each of the machine's files.

    The machine's own links are copied, so that they lead to the prefix's file where there is one.
    """
    if place == TOP:
        return merged
    folder = opened(place.parent, merged) / place.name
    if folder.is_dir() and not folder.is_symlink():
        return folder
    folder.unlink(missing_ok=True)
    folder.mkdir()
    if place.is_dir() and os.access(place, os.R_OK | os.X_OK):
        real = place.resolve()
        for entry in os.scandir(real):
            is_copied = entry.is_symlink() and real == place
            target = os.readlink(entry) if is_copied else f"{OUTSIDE}{entry.path}"
            os.symlink(target, os.path.join(folder, entry.name))
    return folder
