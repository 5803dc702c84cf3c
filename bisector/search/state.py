"""What one decision of the search is made from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from bisector.search.decisions import Picker
from bisector.search.ends import Ends
from bisector.search.graph import Floats, Graph, Ints, Mask, Partition
from bisector.search.tally import Fault, Tally


@dataclass(frozen=True)
class SearchState:
    """Everything that one decision is made from."""

    graph: Graph
    partition: Partition
    ends: Ends
    fault: Fault
    tallies: dict[int, Tally]
    weights: Floats
    """The prior, with what is known about the files that each commit touches."""
    flat: Floats
    """The prior in which all commits are equally likely. The answer must hold under this one."""
    distrust: bool
    """An incremental build has disagreed with a clean one, so only clean builds are believed."""
    picker: Picker | None
    notes: tuple[str, ...] = ()
    aside: dict[int, Tally] = field(default_factory=dict)
    """Tested commits that belong to another change, and would only confuse the model."""

    def without(self, nodes: Collection[int], note: str) -> "SearchState":
        """Set these tested commits aside, with a note for the result."""
        return replace(
            self,
            tallies={n: tally for n, tally in self.tallies.items() if n not in nodes},
            aside=self.aside | {n: self.tallies[n] for n in nodes},
            notes=(*self.notes, note),
        )

    def within(self, window: Mask, keep: int, note: str) -> "SearchState":
        """Search only `window`, with the runs that were made in it and at `keep`."""
        rest = self.without([n for n in self.tallies if not window[n] and n != keep], note)
        return replace(rest, weights=self.weights * window, flat=self.flat * window)


@dataclass(frozen=True)
class Suspects:
    """Commits that no verdict tells apart as the culprit, and the commits on either side."""

    members: Ints
    classes: Mask
    before: tuple[int, ...] = ()
    """The commits that have to lack the change for the answer to hold."""
    after: tuple[int, ...] = ()
    """The commits that have to show it."""
