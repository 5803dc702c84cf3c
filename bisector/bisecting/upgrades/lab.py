"""All that the search for packages may ask of the world. One lab is real, and one simulated."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from bisector.model import BuildRuns, Event, Observation
from bisector.search import Conclusion, Settings, Test
from bisector.span import Span

View = Mapping[str, str | None]
"""The packages that differ from those installed, each with its version, or None if it is absent."""


class Lab(Protocol):
    """Runs the program in views of the machine, and remembers what it saw."""

    settings: Settings
    sitting: str

    @property
    def out_of_time(self) -> bool: ...

    def tell(self, event: Event) -> None: ...

    def key(self, view: View) -> str:
        """Identify the view's runs. It changes when they are forgotten."""

    def run(self, view: View) -> Observation:
        """Run the program once more. A view that cannot be made is like a failed build."""

    def runs(self, view: View) -> tuple[Observation, ...]: ...

    def forget(self, views: Iterable[View]) -> None: ...

    def compare_output(self, span: Span, evidence: Sequence[BuildRuns]) -> Test | Conclusion | None:
        """If two ends pass and print something else, give the run or the ending that shows it."""


def describe(view: View) -> str:
    if not view:
        return "as installed"
    name, version = next(iter(view.items()))
    first = f"with {name} {version}" if version else f"without {name}"
    return f"{first} and {len(view) - 1} more" if len(view) > 1 else first
