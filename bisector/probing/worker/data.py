"""The bytes of one argument on the host, and the numbers in them."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np

from bisector.probing.compare import POISON, Array


class Data:
    """`count` elements laid out as the device wants them."""

    def __init__(self, argument: dict[str, Any], raw: Array) -> None:
        self._argument, self.raw = argument, raw
        self._layout, self._count = argument["layout"], argument["count"]

    @property
    def members(self) -> dict[str, Array]:
        """Views of the numbers, one row an element, without the padding between them."""
        return {
            member["name"]: np.ndarray(
                (self._count, member["lanes"]),
                member["format"],
                self.raw,
                member["offset"],
                (self._layout["size"], int(member["format"][1])),
            )
            for member in self._layout["members"]
        }

    def for_numpy(self) -> Any:
        """What a NumPy reference gets: an array, a number for a scalar, a dict for a struct."""
        argument = self._argument
        shape = argument["size"][::-1] if "size" in argument else [self._count]
        shape = [] if argument["kind"] == "scalar" else shape
        arrays = {
            name: view.reshape(shape + [view.shape[1]] * (view.shape[1] > 1)).copy()[()]
            for name, view in self.members.items()
        }
        return arrays.get("", arrays)

    def fill(self, seed: int) -> None:
        """Each argument has a stream of its own, so adding one does not change the others."""
        argument = self._argument
        self.raw[:] = POISON if argument["role"] == "out" else 0
        if argument["role"] == "out":
            return
        given = self.given(argument)
        random = np.random.default_rng([seed, zlib.crc32(argument["name"].encode())])
        for n, (name, view) in enumerate(self.members.items()):
            if given:
                view[:] = given[name]
            elif argument["fill"] == "index":
                view[:] = np.arange(view.size).reshape(view.shape)
            else:
                bounds = argument["range"][n] if "range" in argument else None
                _fill_random(view, bounds, random)

    def given(self, source: dict[str, Any]) -> dict[str, Array]:
        """The members of literal values or of a file. One row stands for every element."""
        layout = self._layout["members"]
        width = sum(member["lanes"] for member in layout)
        if "values" in source:
            rows = np.array(source["values"], dtype=object).reshape(-1, width)
        elif source.get("file", "").endswith(".npy"):
            rows = np.load(source["file"], mmap_mode="r").reshape(-1, width)
        elif "file" in source:
            return Data(self._argument, np.fromfile(Path(source["file"]), np.uint8)).members
        else:
            return {}
        found, column = {}, 0
        for member in layout:
            part = rows[:, column : column + member["lanes"]]
            if part.dtype == object:
                part = part.astype("f8" if member["format"][0] == "f" else member["format"])
            found[member["name"]] = np.broadcast_to(part, (self._count, member["lanes"]))
            column += member["lanes"]
        return found


def _fill_random(view: Array, bounds: list[Any] | None, random: np.random.Generator) -> None:
    floats = view.dtype.kind == "f"
    bounds = bounds or ([-1.0, 1.0] if floats else [0, 100])
    low, high = bounds
    for start in range(0, len(view), 1 << 20):
        piece = view[start : start + (1 << 20)]
        if floats:
            piece[:] = random.uniform(low, high, piece.shape)
        else:
            piece[:] = random.integers(low, high, piece.shape, view.dtype.name, endpoint=True)
