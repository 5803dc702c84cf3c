"""See which files are opened in some directories, with the kernel's inotify."""

import os
from collections.abc import Iterable
from pathlib import Path

from inotify_simple import INotify, flags


class OpenedFiles:
    """Watches files, and directories with all that is below them, until it is closed."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.complete = True
        """False if the kernel's limit on watches was reached, so that some opens go unseen."""
        self._inotify: INotify | None = None
        try:
            self._inotify = INotify()
            for path in paths:
                folders = [folder for folder, _, _ in os.walk(path)]
                for watched in [path] if path.is_file() else folders:
                    self._inotify.add_watch(watched, flags.OPEN)
        except OSError:
            self.complete = False
        self.take()

    def take(self) -> set[str]:
        """Name what was opened since the last call. A watched path itself has an empty name."""
        if self._inotify is None:
            return set()
        return {event.name for event in self._inotify.read(timeout=0) if event.mask & flags.OPEN}

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.close()
            self._inotify = None
