"""The bytes of one argument on the host, and the numbers in them."""

import zlib
from typing import Any

import numpy as np

from bisector.comparing.numbers import POISON, Array
from bisector.probe_plan import ArgumentPlan, Contents, Number, numbers_per_element, size_in_bytes

_ELEMENTS_AT_A_TIME = 1 << 20
"""Random numbers are made in pieces to save memory. Another size could give other inputs."""
_FLOAT_RANGE: list[Number] = [-1.0, 1.0]
_INTEGER_RANGE: list[Number] = [0, 100]
"""It fits every integer type, the signed `char` included."""


class Data:
    """An argument's elements, laid out as the device wants them."""

    def __init__(self, argument: ArgumentPlan, raw: Array | None = None) -> None:
        self.raw = np.zeros(size_in_bytes(argument), np.uint8) if raw is None else raw
        self._argument = argument
        self._layout = argument["layout"]
        self._count = argument["count"]

    @property
    def members(self) -> dict[str, Array]:
        """A view of each member's numbers, with one row for each element and no padding."""
        return {
            member["name"]: np.ndarray(
                shape=(self._count, member["lanes"]),
                dtype=member["format"],
                buffer=self.raw,
                offset=member["offset"],
                strides=(self._layout["size"], np.dtype(member["format"]).itemsize),
            )
            for member in self._layout["members"]
        }

    def numbers(self) -> bytes:
        """Give the bytes without the padding, which a kernel may fill with anything."""
        return b"".join(view.tobytes() for view in self.members.values())

    def for_numpy(self) -> Any:
        """Copy it for a NumPy reference: an array, a number for a scalar, a dict for a struct."""
        if self._argument["kind"] == "scalar":
            shape = []
        elif self._argument["kind"] == "image":
            shape = list(reversed(self._argument["size"]))
        else:
            shape = [self._count]
        copies = {}
        for name, view in self.members.items():
            lanes = view.shape[1]
            copy = view.reshape([*shape, lanes] if lanes > 1 else shape).copy()
            copies[name] = copy.flat[0] if copy.ndim == 0 else copy
        is_struct = "" not in copies
        return copies if is_struct else copies[""]

    def fill(self, seed: int) -> None:
        """Write the contents that the kernel starts with."""
        argument = self._argument
        if argument["role"] == "out":
            self.raw[:] = POISON
            return
        if not argument.get("file", ".npy").endswith(".npy"):
            with open(argument["file"], "rb") as file:
                file.readinto(self.raw.data)
            return
        self.raw[:] = 0
        given = self.read_contents(argument)
        # Each argument has a stream of its own, so adding one does not change the others.
        random = np.random.default_rng([seed, zlib.crc32(argument["name"].encode())])
        for index, (name, view) in enumerate(self.members.items()):
            if given:
                view[:] = given[name]
            elif argument["fill"] == "index":
                view[:] = np.arange(view.size).reshape(view.shape)
            else:
                bounds = argument["range"][index] if "range" in argument else None
                _fill_random(view, bounds, random)

    def read_contents(self, contents: Contents) -> dict[str, Array]:
        """Split literal values or a file into members. A single row stands for every element."""
        width = numbers_per_element(self._layout)
        if "values" in contents:
            # As Python objects, 64-bit integers stay exact beside floats.
            rows = np.array(contents["values"], dtype=object).reshape(-1, width)
        elif "file" not in contents:
            return {}
        elif contents["file"].endswith(".npy"):
            rows = np.load(contents["file"], mmap_mode="r").reshape(-1, width)
        else:
            return Data(self._argument, np.memmap(contents["file"], np.uint8, "r")).members
        members = {}
        column = 0
        for member in self._layout["members"]:
            part = rows[:, column : column + member["lanes"]]
            if part.dtype == object:
                # Floats keep their full precision, since they may be expected values.
                part = part.astype("f8" if member["format"].startswith("f") else member["format"])
            members[member["name"]] = np.broadcast_to(part, (self._count, member["lanes"]))
            column += member["lanes"]
        return members


def _fill_random(view: Array, bounds: list[Number] | None, random: np.random.Generator) -> None:
    floats = view.dtype.kind == "f"
    low, high = bounds or (_FLOAT_RANGE if floats else _INTEGER_RANGE)
    for start in range(0, len(view), _ELEMENTS_AT_A_TIME):
        piece = view[start : start + _ELEMENTS_AT_A_TIME]
        if floats:
            piece[:] = random.uniform(low, high, piece.shape)
        else:
            piece[:] = random.integers(
                int(low), int(high), piece.shape, view.dtype.name, endpoint=True
            )
