"""A work directory's `toolchains.json`: what was solved and chosen, so that it cannot drift."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisector.layout import InWork
from bisector.storage import read_record, record_text, write_whole
from bisector.toolchains.lock import Lock, Request

FORMAT = 1


@dataclass(frozen=True)
class _Contents:
    chosen: tuple[str, ...]
    locks: tuple[Lock, ...]


class LockFile:
    """Every change is on the disk when its method returns."""

    def __init__(self, work: Path) -> None:
        self.path = work / InWork.TOOLCHAINS
        contents = read_record(self.path, _Contents, FORMAT) or _Contents((), ())
        self._locks = {lock.request: lock for lock in contents.locks}
        self.chosen = list(contents.chosen)
        """The names of the toolchains that were chosen here, the latest first."""

    def get(self, request: Request) -> Lock | None:
        return self._locks.get(request)

    def add(self, lock: Lock) -> None:
        self._locks[lock.request] = lock
        write_whole(self.path, lock_file_text(self._locks.values(), self.chosen))

    def remember(self, names: Sequence[str]) -> None:
        chosen = list(dict.fromkeys([*names, *self.chosen]))
        if chosen != self.chosen:
            self.chosen = chosen
            write_whole(self.path, lock_file_text(self._locks.values(), self.chosen))


def lock_file_text(locks: Iterable[Lock], chosen: Sequence[str]) -> str:
    return record_text(_Contents(tuple(chosen), tuple(locks)), FORMAT)
