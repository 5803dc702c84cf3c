"""A work directory's `toolchains.json`: what was solved and chosen, so that it cannot drift."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from bisector.storage import read_versioned, write_whole
from bisector.toolchains.lock import Lock, Request

FORMAT = 1
NAME = "toolchains.json"


class LockFile:
    """Every change is on the disk when its method returns."""

    def __init__(self, work: Path) -> None:
        self.path = work / NAME
        record = read_versioned(self.path, FORMAT) or {"locks": [], "chosen": []}
        locks = map(Lock.from_json, record["locks"])
        self._locks = {lock.request: lock for lock in locks}
        self.chosen: list[str] = record["chosen"]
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
    record = {"format": FORMAT, "chosen": chosen, "locks": [lock.to_json() for lock in locks]}
    return json.dumps(record, indent=1)
