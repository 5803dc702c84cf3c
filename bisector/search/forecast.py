"""Choose several commits to build at once, and say which builds under way can still matter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bisector.search.graph import OLD, Floats, Graph

Job = tuple[str, bool]
"""A commit, and whether its build is clean."""

_SETTLED = 0.005
"""A commit whose chance of being on the other side is below this is not worth a worker."""
_LIKELY_CULPRIT = 0.02
"""A commit with more than this chance of being the culprit is worth a clean build."""
_ENOUGH_COVER = 0.9
"""The likely culprits are built together only if this often one of them is the answer."""
_LIKELY_NEXT_ROUND = 0.2
"""Two rounds tell about workers² commits apart. One counts with this much of an even share."""
_HIDDEN_PENALTY = 0.5
"""A commit that will give no verdict is as useless as one that is half the range off target."""


@dataclass(frozen=True)
class Forecast:
    """What the search believes at one moment. The arrays have a chance for each commit."""

    graph: Graph
    chances: Floats
    """The chance that it is the culprit."""
    behind: Floats
    """The chance that it contains the culprit."""
    visible: Floats
    """The chance that it gives a verdict."""
    built: dict[int, bool]
    """Whether each commit that has a build has a clean one."""
    ends_known: bool
    distrust: bool = False
    """An incremental build has disagreed with a clean one."""
    ahead: bool = True
    """Whether anything is to be built that the search has not asked for."""

    def matters(self, commit: str, clean: bool) -> bool:
        """Say whether this build can still narrow the range or confirm the answer."""
        node = self.graph.index.get(commit)
        if node is None:
            return False
        if not self.ends_known or _SETTLED < self.behind[node] < 1 - _SETTLED:
            return True
        likely = np.flatnonzero(self.chances > _LIKELY_CULPRIT).tolist()
        return clean and node in self._needing_clean_builds(likely)

    def most_telling(self, commits: Sequence[str]) -> int:
        """Give the index of the commit that comes nearest to halving the chances."""
        return int(np.argmin([abs(self.behind[self.graph.index[c]] - 0.5) for c in commits]))

    def best_set(self, busy: Sequence[Job], free: int, wanted: Job | None, size: int) -> list[Job]:
        """Choose jobs for the `free` workers, out of `size` in all.

        `wanted` is the build that the search itself would make next.
        """
        index = self.graph.index
        # For each commit that is built or being built, whether that build is clean.
        taken = dict(self.built)
        for commit, clean in busy:
            taken[index[commit]] = clean or taken.get(index[commit], False)
        jobs: list[Job] = []

        def take(node: int, *, clean: bool) -> None:
            is_new = node not in taken or (clean and not taken[node])
            if is_new and len(jobs) < free:
                jobs.append((self.graph.names[node], clean))
                taken[node] = clean

        if wanted:
            commit, clean = wanted
            # An ordinary narrowing build is left to the even spread below, which does better.
            if clean or not self.ends_known or not self.ahead:
                take(index[commit], clean=clean)
        if self.ahead:
            if not self.ends_known:
                take(OLD, clean=False)
                take(self.graph.new, clean=False)
            if self.ends_known and (last_round := self._last_round(size, _LIKELY_CULPRIT)):
                for node in last_round:
                    take(node, clean=True)
            else:
                clean = self.ends_known and (self.distrust or self._ends_next_round(size))
                busy_nodes = [index[commit] for commit, _ in busy]
                for node in self._spread(busy_nodes, free - len(jobs), list(taken)):
                    take(node, clean=clean)
        if wanted and not busy and not jobs:
            jobs.append(wanted)
        return jobs

    def _needing_clean_builds(self, culprits: Sequence[int]) -> list[int]:
        """List those of the culprits and their parents that have no clean build yet."""
        nodes = [n for culprit in culprits for n in (culprit, *self.graph.parents(culprit))]
        return [node for node in dict.fromkeys(nodes) if not self.built.get(node)]

    def _last_round(self, most: int, least_chance: float) -> list[int]:
        """List the clean builds that would very likely end the search, if `most` are enough."""
        likely = np.flatnonzero(self.chances > least_chance)
        if len(likely) > most or self.chances[likely].sum() < _ENOUGH_COVER:
            return []
        needed = self._needing_clean_builds(likely.tolist())
        return needed if len(needed) <= most else []

    def _ends_next_round(self, size: int) -> bool:
        """Say whether the range is so small that this round's builds may bound the answer."""
        return bool(self._last_round(size * size // 2, _LIKELY_NEXT_ROUND / size**2))

    def _spread(self, busy: list[int], free: int, taken: list[int]) -> list[int]:
        """Choose commits that, with the busy ones, cut the chances into even parts."""
        penalty = _HIDDEN_PENALTY * (1 - self.visible)
        penalty[taken] = np.inf
        penalty[(self.behind < _SETTLED) | (self.behind > 1 - _SETTLED)] = np.inf
        found = []
        for target in _even_cuts(self.behind[busy].tolist(), free):
            distance = abs(self.behind - target) + penalty
            node = int(distance.argmin())
            if np.isfinite(distance[node]):
                found.append(node)
                penalty[node] = np.inf
        return found


def _even_cuts(existing: list[float], count: int) -> Iterator[float]:
    """Give `count` more cuts between 0 and 1 that leave the largest part as small as can be."""
    cuts = np.array([0.0, *sorted(existing), 1.0])
    gaps = np.diff(cuts)
    parts_per_gap = np.ones(len(gaps), dtype=int)
    for _ in range(count):
        parts_per_gap[(gaps / parts_per_gap).argmax()] += 1
    for start, gap, parts in zip(cuts[:-1], gaps, parts_per_gap, strict=True):
        yield from start + gap * np.arange(1, parts) / parts
