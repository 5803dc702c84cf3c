"""Check the sizes, words and data files that a kernel probe's arguments are given."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bisector.recipe.cl_types import Layout
from bisector.recipe.fields import suggest
from bisector.recipe.numbers import whole_number


def extent(texts: list[str], variables: Mapping[str, str]) -> list[int]:
    sizes = [whole_number(text, variables) for text in texts]
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 1 << 48 for size in sizes):
        raise ValueError("give one to three sizes, each above 0")
    return sizes


def known_words(given: list[str], known: list[str]) -> list[str]:
    words = [word.lower().replace("_", "-").removeprefix("cl-mem-") for word in given]
    for word in words:
        if word not in known:
            raise ValueError(f"{word!r} is not known; {suggest(word, known)}")
    return words


def load_array(path: Path) -> Any:
    try:
        return np.load(path, mmap_mode="r")
    except (ValueError, EOFError, OSError):
        raise ValueError(f"{path} is not an array of numbers; write it with numpy.save") from None


def elements_in(path: Path, layout: Layout) -> int:
    """An `.npy` file holds an element's numbers in a row; any other holds the device's bytes."""
    if path.suffix == ".npy":
        array = load_array(path)
        if array.dtype.kind not in "iuf":
            raise ValueError(f"{path} must hold plain integers or floats, not {array.dtype}")
        if array.dtype.kind == "f" and all(m.format[0] != "f" for m in layout.members):
            raise ValueError(f"{path} holds floats, and the type is an integer; convert one")
        size, each = int(array.size), layout.numbers
    else:
        size, each = path.stat().st_size, layout.size
    if size == 0 or size % each:
        raise ValueError(f"{path} does not hold a whole number of elements; check the type")
    return size // each
