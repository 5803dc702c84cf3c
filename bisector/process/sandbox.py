"""Confine a build with bubblewrap, so that it cannot write to the user's system."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_BASE = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid"]


@cache
def _bwrap() -> str | None:
    """Bubblewrap is often installed where the kernel or a container does not let it work."""
    path = shutil.which("bwrap")
    works = path and subprocess.run([path, *_BASE, "true"], capture_output=True).returncode == 0
    return path if works else None


@dataclass(frozen=True)
class Sandbox:
    """A read-only view of the machine, with exceptions."""

    writable: Sequence[Path]
    protected: Sequence[Path]
    """Read-only even where they lie inside a writable directory."""

    @staticmethod
    def works() -> bool:
        return _bwrap() is not None

    def wrap(self, argv: Sequence[str]) -> list[str]:
        """The command that runs `argv` confined; `argv` itself where bubblewrap does not work."""
        bwrap = _bwrap()
        if bwrap is None:
            return list(argv)
        binds = [(path.resolve(), "--ro-bind") for path in self.protected]
        binds += [(path.resolve(), "--bind") for path in self.writable]
        # A later mount covers an earlier one, so the deepest path has the last word.
        binds.sort(key=lambda bind: len(bind[0].parts))
        mounts = [word for path, how in binds for word in (how, str(path), str(path))]
        return [bwrap, *_BASE, "--die-with-parent", *mounts, "--", *argv]
