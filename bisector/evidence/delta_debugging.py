"""Shrink a list to a subset that still has some property."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")


def smallest(items: Sequence[T], holds: Callable[[Sequence[T]], bool]) -> list[T]:
    """Find a subset for which `holds` is true, and from which no single item can be left out.

    This is delta debugging: cut the items into chunks, and try each chunk alone and then all but
    each chunk. If none of those holds, cut the items more finely.
    """
    kept = list(range(len(items)))
    failed: set[tuple[int, ...]] = set()

    def first_that_holds(subsets: list[list[int]]) -> list[int] | None:
        for subset in subsets:
            if tuple(subset) not in failed and holds([items[n] for n in subset]):
                return subset
            failed.add(tuple(subset))
        return None

    chunk_count = 2
    while len(kept) > 1:
        cuts = [len(kept) * n // chunk_count for n in range(chunk_count + 1)]
        chunks = [kept[start:end] for start, end in pairwise(cuts)]
        complements = [[n for n in kept if n not in chunk] for chunk in chunks]
        if (subset := first_that_holds(chunks)) is not None:
            kept = subset
            chunk_count = 2
        elif (subset := first_that_holds(complements)) is not None:
            kept = subset
            chunk_count = max(chunk_count - 1, 2)
        elif chunk_count < len(kept):
            chunk_count = min(2 * chunk_count, len(kept))
        else:
            break
    return [items[n] for n in kept]
