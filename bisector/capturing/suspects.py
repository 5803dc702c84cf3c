"""Choose, from hashes and sums alone, the launches that are worth a replay."""

import numpy as np
from numpy.typing import NDArray

from bisector.capturing.trace import State, Trace

_LEAST_GROWTH = 10
"""A launch stands out if its outputs' sums are this many times further apart than its inputs'."""
_MOST_OUTLIERS = 4
# A kernel has lost time if it takes this many times as long, and the loss is large enough to feel.
_SLOWER = 1.5
_LEAST_SECONDS_LOST = 0.2
_LEAST_SHARE_LOST = 0.1

Flags = NDArray[np.bool_]


class Suspects:
    """One trace's launches, set against those of the other side."""

    def __init__(self, trace: Trace, others: list[Trace]) -> None:
        self._trace = trace
        self._other = others[0]
        launches = trace.launches
        theirs = np.concatenate([each.launches for each in others])
        theirs = theirs[theirs["state"] == State.DONE]
        ended = (launches["state"] == State.DONE) | (launches["state"] < 0)
        self.differs: Flags = ended & ~np.isin(launches["outputs"], theirs["outputs"])
        self.same_inputs: Flags = self.differs & np.isin(launches["inputs"], theirs["inputs"])
        """These had inputs that the other side had too, and other outputs."""
        _, first = np.unique(theirs["outputs"], return_index=True)
        inputs, results = np.unique(theirs["inputs"][first], return_counts=True)
        self.racy: Flags = np.isin(launches["inputs"], inputs[results > 1])
        """For these inputs, the other side gave more than one result."""
        self._gap = self._apart("sum after")
        self._growth = self._gap / (self._apart("sum before") + 1)

    def in_order(self, indices: list[int]) -> list[int]:
        """Sort launches: those with the same inputs from the first on, and then by growth."""
        direct = [index for index in sorted(indices) if self.same_inputs[index]]
        rest = [index for index in indices if not self.same_inputs[index]]
        return direct + sorted(rest, key=lambda index: (-self._growth[index], index))

    def outliers(self) -> list[int]:
        """List launches that were not kept, and add more error than their kernel's kept ones."""
        kernels = self._trace.launches["kernel"]
        adds_error = (self._growth > _LEAST_GROWTH) | self.same_inputs
        stands_out = self.differs & ~self.racy & adds_error
        for index in self._trace.saved:
            no_worse = self._gap <= _LEAST_GROWTH * self._gap[index]
            stands_out &= ~(no_worse & (kernels == kernels[index]))
        worst_first = np.flatnonzero(stands_out)[np.argsort(-self._gap[stands_out], kind="stable")]
        _, first_of_kernel = np.unique(kernels[worst_first], return_index=True)
        return [int(index) for index in worst_first[np.sort(first_of_kernel)][:_MOST_OUTLIERS]]

    def slowest(self) -> int | None:
        """Give a usual launch of the kernel that lost the most time, if any lost much."""
        ours, theirs = _seconds_by_name(self._trace), _seconds_by_name(self._other)
        lost = {name: ours[name] - theirs[name] for name in ours.keys() & theirs.keys()}
        least = max(_LEAST_SECONDS_LOST, _LEAST_SHARE_LOST * self._other.run.seconds)
        name = max(lost, key=lambda name: lost[name], default=None)
        if name is None or lost[name] < least or ours[name] < _SLOWER * theirs[name]:
            return None
        launches = self._trace.launches
        indices = np.flatnonzero(launches["name"] == np.uint64(name))
        by_time = indices[np.argsort(launches["nanoseconds"][indices])]
        return int(by_time[len(by_time) // 2])

    def _apart(self, field: str) -> NDArray[np.float64]:
        """Say how far each launch's sum is from that of the same launch on the other side."""
        ours, theirs = self._trace.launches[field], self._other.launches[field]
        _, here, there = np.intersect1d(self._trace.keys, self._other.keys, return_indices=True)
        gaps = np.zeros(len(ours))
        gaps[here] = abs((ours[here] - theirs[there]).view(np.int64))
        return gaps


def _seconds_by_name(trace: Trace) -> dict[int, float]:
    names, groups = np.unique(trace.launches["name"], return_inverse=True)
    seconds = np.bincount(groups, trace.launches["nanoseconds"] / 1e9, len(names))
    return dict(zip(names.tolist(), seconds.tolist(), strict=True))
