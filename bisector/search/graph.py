"""The commit graph, with ancestry questions that stay quick on half a million commits."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]

OLD = 0
"""The older end's index."""
TINY = 1e-300
"""A chance that stands in for zero, where zero would be divided by or have its logarithm taken."""


class Graph:
    """The commits that the newer end has and the older end lacks, numbered parents first.

    The older end comes first. Then come the *outside* commits: parents that lie beyond the
    range, such as a merge base. They are presumed to be like the older end, but can be tested.

    Runs of commits whose only parent is the one before form *chains*, and ancestry is worked
    out chain by chain, so that a straight history costs a few NumPy calls.
    """

    def __init__(self, old: str, lines: Iterable[Sequence[str]]) -> None:
        """Each line is a commit and its parents. Parents come first; the newer end is last."""
        rows = list(lines)
        inside = {row[0] for row in rows}
        outside = dict.fromkeys([old, *(p for row in rows for p in row[1:] if p not in inside)])
        self.first = len(outside)
        """The index of the first commit inside the range."""
        self.names = [*outside, *(row[0] for row in rows)]
        self.index = {name: n for n, name in enumerate(self.names)}
        self.new = len(self.names) - 1
        """The newer end's index."""
        # Only the first commit of a chain is in `_parents`. Any other's parent is the one before.
        self._parents: dict[int, tuple[int, ...]] = dict.fromkeys(range(self.first), ())
        for n, row in enumerate(rows, self.first):
            if len(row) != 2 or row[1] != self.names[n - 1]:
                self._parents[n] = tuple(self.index[parent] for parent in row[1:])
        self._starts = np.fromiter(self._parents, dtype=np.int64)
        self._chain: Ints = np.searchsorted(self._starts, np.arange(len(self)), side="right") - 1
        chain = self._chain.tolist()
        # For each chain, its first commit's parents, each with the chain that it is in.
        self._links = [[(chain[p], p) for p in parents] for parents in self._parents.values()]
        self._ancestors: dict[int, Mask] = {}

    def __len__(self) -> int:
        return len(self.names)

    def parents(self, commit: int) -> tuple[int, ...]:
        return self._parents.get(commit, (commit - 1,))

    def ancestors(self, commit: int) -> Mask:
        """Mark `commit` and its ancestors. The older end counts as an ancestor of every commit."""
        if commit not in self._ancestors:
            top = int(self._chain[commit])
            # For each chain, the newest of its commits that is an ancestor; -1 if none is.
            reach = [-1] * len(self._links)
            reach[top] = commit
            for chain in range(top, -1, -1):
                if reach[chain] >= 0:
                    for other, parent in self._links[chain]:
                        if parent > reach[other]:
                            reach[other] = parent
            mask = np.arange(len(self)) <= np.array(reach)[self._chain]
            mask[OLD] = True
            self._ancestors[commit] = mask
        return self._ancestors[commit]

    def count_behind(self, marks: Ints) -> Ints:
        """Count each commit's ancestors among `marks`, which are sorted and may repeat."""
        at_old = int(np.count_nonzero(marks == OLD))
        marks = marks[at_old:]
        upto = np.cumsum(np.bincount(marks, minlength=len(self)))
        before = np.concatenate(([0], upto))[self._starts]
        # One bit for each mark. A chain's own marks are consecutive, so they are a run of bits.
        lows = before.tolist()
        highs = upto.tolist()
        inherited: list[int] = []
        for links in self._links:
            bits = 0
            for chain, parent in links:
                bits |= inherited[chain]
                if highs[parent] > lows[chain]:
                    bits |= (1 << highs[parent]) - (1 << lows[chain])
            inherited.append(bits)
        base = np.array([bits.bit_count() for bits in inherited]) - before
        counts: Ints = upto + base[self._chain] + at_old
        return counts


class Partition:
    """Commits in classes that the tested commits cannot tell apart as the culprit."""

    def __init__(self, graph: Graph, tested: Iterable[int]) -> None:
        self._graph = graph
        self.label: Ints = np.minimum(np.arange(len(graph)), 1)
        """Each commit's class. At first there are two: the older end, and all the rest."""
        self.size = 2
        self.tested: set[int] = set()
        self.refine(tested)

    def refine(self, tested: Iterable[int]) -> None:
        """Split each class into the commits that a newly tested one contains, and the rest."""
        for commit in sorted(set(tested) - self.tested):
            split = 2 * self.label + self._graph.ancestors(commit)
            # Many of the halves are empty, so the others are numbered anew without gaps.
            number = np.cumsum(np.bincount(split) > 0) - 1
            self.label = number[split]
            self.size = int(number[-1]) + 1
            self.tested.add(commit)

    def behind(self, commits: Sequence[int]) -> Mask:
        """Give a table of classes by tested `commits`, true where the commit contains the class."""
        example = np.zeros(self.size, dtype=np.int64)
        example[self.label] = np.arange(len(self.label))
        rows = [self._graph.ancestors(commit)[example] for commit in commits]
        return np.array(rows, dtype=bool).reshape(len(commits), self.size).T
