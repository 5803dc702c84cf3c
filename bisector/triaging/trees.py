"""Make the tree of files that a view shows at `/`.

It is an overlay as `process/overlay.py` makes them. The old packages' files are hard links and the
programs are copies, so that a program which looks beside its own real path stays inside the view.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bisector.building.machine import system_stamp
from bisector.process.overlay import is_in_the_system, opened
from bisector.records import Record
from bisector.storage import empty, remove, stamps
from bisector.text import fingerprint

FORMAT = 1
"""Of a stored `TreePlan`."""
_MOST_KEPT = 8
_DOCUMENTS = tuple(f"/usr/share/{name}/" for name in ("doc", "man", "info", "help", "lintian"))


@dataclass(frozen=True)
class TreePlan(Record):
    layers: tuple[str, ...] = ()
    """Folders with the files of the old packages."""
    hidden: tuple[str, ...] = ()
    """The paths of the installed packages that these replace."""
    kept: tuple[str, ...] = ()
    """Those of them that were changed on this machine. They stay as they are."""
    folders: tuple[str, ...] = ()
    """The program uses these, so their relative links must lead to the view's files."""
    programs: tuple[str, ...] = ()


def tree_for(plan: TreePlan, home: Path) -> Path:
    """Make the tree under `home`, or find the one that was made while the machine was as it is."""
    parents = sorted({os.path.dirname(path) for path in plan.hidden})
    machine = system_stamp(), stamps([*parents, *plan.folders, *plan.programs])
    tree = home / fingerprint(plan.to_json(), machine)[:16]
    if not tree.is_dir():
        partial = empty(home / f"partial-{os.getpid()}")
        for old in sorted(home.iterdir(), key=os.path.getmtime)[:-_MOST_KEPT]:
            remove(old)
        _fill(partial, plan)
        partial.rename(tree)
    os.utime(tree)
    return tree


def files_of(layer: Path) -> Iterator[str]:
    """List an unpacked package's files and links, by their paths on a machine."""
    for folder, folders, names in os.walk(layer):
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (f"{folder.removeprefix(str(layer))}/{name}" for name in (*names, *links))


def real_place(path: str) -> Path:
    """Resolve the path's folder, so that `/lib/x` and `/usr/lib/x` are one where they are."""
    return Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _fill(tree: Path, plan: TreePlan) -> None:
    kept = set(map(real_place, plan.kept))

    def entry_for(path: str) -> Path | None:
        """Give the path's place in the tree, unless it is to stay as the machine has it."""
        place = real_place(path)
        if place in kept or not is_in_the_system(str(place)) or path.startswith(_DOCUMENTS):
            return None
        return opened(place.parent, tree) / place.name

    for folder in plan.folders:
        opened(Path(folder), tree)
    for program in plan.programs:
        if os.access(program, os.R_OK) and (entry := entry_for(program)):
            entry.unlink(missing_ok=True)
            shutil.copy(program, entry)
    # A folder's files come before it, so that it goes too if it is then empty.
    for path in sorted(plan.hidden, reverse=True):
        if os.path.lexists(path) and (entry := entry_for(path)):
            if not os.path.isdir(path):
                entry.unlink(missing_ok=True)
            elif not entry.is_symlink():
                with suppress(OSError):
                    if os.listdir(path):
                        entry.rmdir()
    for layer in plan.layers:
        for path in files_of(Path(layer)):
            entry = entry_for(path)
            if entry and (entry.is_symlink() or not entry.is_dir()):
                entry.unlink(missing_ok=True)
                os.link(f"{layer}{path}", entry, follow_symlinks=False)
