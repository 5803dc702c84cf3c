"""Which commits to build at once, and which of those under way can still matter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bisector.search.graph import OLD, Floats, Graph

Job = tuple[str, bool]
"""A commit, and whether its build is clean."""

_SETTLED = 0.02
"""A commit that is this sure to be on one side is not worth a worker."""


@dataclass(frozen=True)
class Forecast:
    """The belief at one moment."""

    graph: Graph
    chances: Floats
    """Of being the culprit."""
    behind: Floats
    """Of containing it."""
    visible: Floats
    """Of giving a verdict."""
    built: dict[int, bool]
    """Whether each commit that has a build has a clean one."""
    ends_known: bool
    distrust: bool = False
    ahead: bool = True
    """Whether anything is to be built that the search has not asked for."""

    def matters(self, commit: str, clean: bool) -> bool:
        node = self.graph.index.get(commit)
        if node is None or not self.ends_known:
            return node is not None
        unsettled = _SETTLED / 4 < self.behind[node] < 1 - _SETTLED / 4
        return bool(unsettled) or (clean and node in self._bounds(1 << 30, _SETTLED))

    def most_telling(self, commits: Sequence[str]) -> int:
        """Its place in the list."""
        return int(np.argmin([abs(self.behind[self.graph.index[c]] - 0.5) for c in commits]))

    def best_set(self, busy: Sequence[Job], free: int, wanted: Job | None, size: int) -> list[Job]:
        """Jobs for the free workers, of `size` in all. `wanted` is the search's own next build."""
        index, taken = self.graph.index, dict(self.built)
        taken |= {index[commit]: True for commit, clean in busy if clean}
        taken = {index[commit]: False for commit, _ in busy} | taken
        jobs: list[tuple[int, bool]] = []

        def take(node: int, clean: bool) -> None:
            if len(jobs) < free and (node not in taken or (clean and not taken[node])):
                jobs.append((node, clean))
                taken[node] = clean

        if wanted and (wanted[1] or not self.ends_known or not self.ahead):
            take(index[wanted[0]], wanted[1])
        if self.ahead:
            for node in () if self.ends_known else (OLD, self.graph.new):
                take(node, False)
            # Once all that could bound the answer fits, it is built clean, and in one round.
            bounds = self._bounds(size, _SETTLED) if self.ends_known else []
            for node in bounds:
                take(node, True)
            near = self.distrust or bool(self._bounds(size * size // 2, 0.2 / size**2))
            for node in (
                () if bounds else self._spread([index[c] for c, _ in busy], free - len(jobs), taken)
            ):
                take(node, near and self.ends_known)
        if wanted and not busy and not jobs:
            jobs.append((index[wanted[0]], wanted[1]))
        return [(self.graph.names[node], clean) for node, clean in jobs]

    def _bounds(self, most: int, least: float) -> list[int]:
        """The likely culprits and their parents, if those are few and cover nearly every chance."""
        likely = np.flatnonzero(self.chances > least)
        if most < 1 << 30 and (len(likely) > most or self.chances[likely].sum() < 0.9):
            return []
        nodes = [n for node in likely.tolist() for n in (node, *self.graph.parents(node))]
        needed = [node for node in dict.fromkeys(nodes) if not self.built.get(node)]
        return needed if len(needed) <= most else []

    def _spread(self, busy: list[int], free: int, taken: dict[int, bool]) -> list[int]:
        """Commits that, with the busy ones, cut the chances into parts as even as can be."""
        cuts = np.array([0.0, *sorted(self.behind[busy].tolist()), 1.0])
        gaps, shares = np.diff(cuts), np.ones(len(cuts) - 1)
        for _ in range(free):
            shares[(gaps / shares).argmax()] += 1
        penalty = 0.5 * (1 - self.visible)
        penalty[list(taken)] = np.inf
        penalty[(self.behind < _SETTLED / 4) | (self.behind > 1 - _SETTLED / 4)] = np.inf
        found = []
        for start, gap, parts in zip(cuts, gaps, shares.astype(int), strict=False):
            for aim in start + gap * np.arange(1, parts) / parts:
                distance = abs(self.behind - aim) + penalty
                if np.isfinite(distance[node := int(distance.argmin())]):
                    found.append(node)
                    penalty[node] = np.inf
        return found
