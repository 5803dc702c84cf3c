"""Keep another commit's source and build directories out of a probe's reach."""

from collections.abc import Sequence
from pathlib import Path

from bisector.building.watch import OpenedFiles
from bisector.storage import remove


class Trees:
    """One project's `$SOURCE_DIR` and `$BUILD_DIR`, which hold the build that was made last.

    An installed program may load a library or read a file from them. So while they hold the build
    that is probed they are watched, and while they hold another they are moved away.
    """

    def __init__(self, paths: Sequence[Path], aside: Path) -> None:
        self._paths = paths
        self._aside = aside
        self._watch: OpenedFiles | None = None
        self.holds: str | None = None
        """The key of the build that they hold, if that is known."""

    def hide(self) -> None:
        self._stop_watching()
        self._aside.mkdir(parents=True, exist_ok=True)
        for path in self._paths:
            if path.exists() and not (self._aside / path.name).exists():
                path.rename(self._aside / path.name)

    def bring_back(self) -> None:
        """Undo `hide`, also that of a run that was killed, and stop watching."""
        self._stop_watching()
        for path in self._paths:
            if (self._aside / path.name).exists():
                remove(path)
                (self._aside / path.name).rename(path)

    def watch(self) -> None:
        if self._watch is None:
            self.bring_back()
            self._watch = OpenedFiles(self._paths)
        self._watch.take()

    def opened(self) -> set[str]:
        """Name the files that were opened in them since `watch`."""
        return self._watch.take() if self._watch else set()

    @property
    def may_miss_reads(self) -> bool:
        """Whether the kernel's limit on watches keeps `opened` from naming every file."""
        return self._watch is not None and not self._watch.complete

    def _stop_watching(self) -> None:
        if self._watch:
            self._watch.close()
            self._watch = None
