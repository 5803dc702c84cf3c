"""Choose the package manager to ask."""

import shutil

from bisector.installed.dpkg import Dpkg
from bisector.installed.package import Manager
from bisector.installed.pacman import Pacman
from bisector.installed.rpm import Rpm
from bisector.installed.upgrade_log import Family

_MANAGERS: dict[Family, type[Dpkg | Pacman | Rpm]] = {"dpkg": Dpkg, "pacman": Pacman, "rpm": Rpm}


def manager_of(family: Family) -> Manager | None:
    """Give None if this machine does not have it."""
    return _MANAGERS[family]() if shutil.which(family) else None


def machines_manager() -> Manager | None:
    return next(filter(None, map(manager_of, _MANAGERS)), None)
