"""Open a work directory's store by itself, with no history and no build."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bisector.building.store import Store
from bisector.errors import InputError
from bisector.layout import InWork
from bisector.workspace.workdir import claimed


@contextmanager
def open_store(work: Path) -> Iterator[Store]:
    if not (work.expanduser() / InWork.STORE).is_dir():
        raise InputError(
            f"{work} has no store; name the recipe or the --work-dir of an earlier run"
        )
    with claimed(work) as path, closing(Store(path / "store")) as store:
        yield store
