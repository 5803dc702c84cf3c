"""Check the sizes, flags and data files that a kernel probe's arguments are given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bisector.kernels.cl_types import Layout
from bisector.kernels.numbers import whole_number
from bisector.recipe.fields import suggest

_TOO_LARGE = 1 << 48
"""No device can address this many elements."""


def extent(texts: list[str], variables: Mapping[str, str]) -> list[int]:
    """Work out the size along each of up to three dimensions."""
    sizes = [whole_number(text, variables) for text in texts]
    if not 1 <= len(sizes) <= 3 or not all(0 < size < _TOO_LARGE for size in sizes):
        raise ValueError("give one to three sizes, each above 0")
    return sizes


def known_flags(given: list[str], known: list[str]) -> list[str]:
    """Check flags, and respell one such as `CL_MEM_READ_ONLY` as `read-only`."""
    flags = [flag.lower().replace("_", "-").removeprefix("cl-mem-") for flag in given]
    for flag in flags:
        if flag not in known:
            raise ValueError(f"{flag!r} is not known; {suggest(flag, known)}")
    return flags


def load_array(path: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.load(path, mmap_mode="r")
    except (ValueError, EOFError, OSError):
        raise ValueError(f"{path} is not an array of numbers; write it with numpy.save") from None
    return array


def elements_in(path: Path, layout: Layout) -> int:
    """Count the elements in a data file.

    An `.npy` file holds each element's numbers in a row. Any other file holds the device's bytes.
    """
    if path.suffix == ".npy":
        array = load_array(path)
        if array.dtype.kind not in "iuf":
            raise ValueError(f"{path} must hold plain integers or floats, not {array.dtype}")
        if array.dtype.kind == "f" and not any(member.is_float for member in layout.members):
            raise ValueError(f"{path} holds floats, and the type is an integer; convert one")
        count, left_over = divmod(array.size, layout.numbers)
    else:
        count, left_over = divmod(path.stat().st_size, layout.size)
    if count == 0 or left_over:
        raise ValueError(f"{path} does not hold a whole number of elements; check the type")
    return count
