"""The outputs of one run, kept in a directory for other runs to be compared with."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

from bisector.comparing.numbers import Array

_LONGEST_NAME = 200
"""File systems allow names of 255 bytes."""


@dataclass(frozen=True)
class Reference:
    """Arrays by name. A name that is not here is not compared."""

    directory: Path

    def _path(self, name: str) -> Path:
        return self.directory / f"{quote(name, safe='')[-_LONGEST_NAME:]}.npy"

    def save(self, name: str, array: Array) -> None:
        np.save(self._path(name), array)

    def load(self, name: str) -> Array | None:
        path = self._path(name)
        return np.load(path, mmap_mode="r") if path.exists() else None

    def drop(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def files(self) -> list[Path]:
        return sorted(self.directory.glob("*.npy"))
