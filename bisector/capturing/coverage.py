"""Account for every launch of the bad side: it is cleared, it differs, or it was not compared."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from bisector.capturing.layer_records import LaunchLost, Unfollowed
from bisector.capturing.trace import State, Trace
from bisector.text import counted, sentence

_UNOBSERVED = {
    State.RUNNING: "the application ended while it ran",
    State.HELD_BACK: "the application ended before it had run",
    State.USES_SVM: "it uses shared virtual memory, which may hold pointers",
    State.USES_PIPE: "it uses a pipe",
    State.USES_FOREIGN: "it uses memory that another API shares",
    State.TOO_LARGE: "the layer could not wait for it, and it has too much memory to keep",
    State.UNREADABLE: "its memory could not be read",
}
_NOT_KEPT = "it differs from the good side's, and the recording had no room for its contents"


class Coverage:
    """At first, only those launches are compared whose hashes the good side had too."""

    def __init__(self, bad: Trace, good: Trace, printing: list[int]) -> None:
        self._trace = bad
        launches = bad.launches
        cleared = (launches["state"] == State.DONE) & np.isin(launches["outputs"], good.digests)
        cleared &= ~np.isin(launches["name"], np.array(printing, np.uint64))
        states = launches["state"].tolist()
        self.open = {
            index: _UNOBSERVED.get(states[index], _NOT_KEPT)
            for index in np.flatnonzero(~cleared).tolist()
        }
        """The launches that were not compared, each with the reason."""

    def compared(self, index: int) -> None:
        self.open.pop(index, None)

    def not_compared(self, indices: Iterable[int], why: str) -> None:
        self.open |= dict.fromkeys(indices, why)

    @property
    def reasons(self) -> dict[str, int]:
        return dict(Counter(self.open.values()).most_common())

    @property
    def unseen(self) -> list[str]:
        """Describe what the application did that is no launch of the recording."""
        trace = self._trace
        calls = Counter(call.unfollowed for call in trace.logged(Unfollowed))
        lines = [
            f"the layer cannot follow {trace.name(name)}, of which it saw {counted(count, 'call')}"
            for name, count in calls.items()
        ]
        if trace.logged(LaunchLost):
            lines.append("there were more launches than the layer records")
        return lines

    @property
    def notes(self) -> list[str]:
        names = self._trace.launches["name"].tolist()
        counts = Counter((names[index], why) for index, why in self.open.items())
        notes = [
            f"{self._trace.name(name)} was not compared in {count} of its launches, since {why}."
            for (name, why), count in counts.items()
        ]
        return notes + [sentence(line) for line in self.unseen]
