"""The good end's outputs, as the reference for a probe that has no other."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.model import Observation
from bisector.recipe.named import digests
from bisector.storage import empty, read_record, write_record
from bisector.text import fingerprint

FORMAT = 1
_CHECKS = 2
"""The good end is run this often against its own outputs, to find those that vary."""

RunGoodEnd = Callable[[Reference | None, Reference | None], Observation]
"""Runs the probe on the good end: against the first reference, recording into the second."""


@dataclass(frozen=True)
class _State:
    key: str
    unstable: list[str]


class Baseline:
    """Stored outputs. One on which the good end disagrees with itself is dropped, and named."""

    def __init__(self, directory: Path) -> None:
        self.reference = Reference(directory)
        self._state = directory / "baseline.json"
        self.unstable: list[str] = []
        self.failure: Observation | None = None
        """The good end's run, if it gave no outputs."""
        self.key = ""
        self.is_new = False
        """Whether this invocation recorded the outputs."""
        state = read_record(self._state, _State, FORMAT, renewable=True)
        if state and state.key == self._digest():
            self.key, self.unstable = state.key, state.unstable

    def _digest(self) -> str:
        return fingerprint(digests(self.reference.files()))

    def record(self, run: RunGoodEnd) -> None:
        self.is_new, self.key, self.unstable = True, "", []
        for _ in range(1 + _CHECKS):
            empty(self.reference.directory)
            if (observation := run(None, self.reference)).symptom.passed:
                break
        else:
            empty(self.reference.directory)
            self.failure = observation
            return
        checks = (run(self.reference, None) for _ in range(_CHECKS))
        self.drop([name for check in checks for name in check.facts.get("differs", ())])

    def drop(self, names: Iterable[str]) -> None:
        """Stop comparing these outputs. The key changes, which voids earlier comparisons."""
        self.unstable = sorted({*self.unstable, *names})
        for name in self.unstable:
            self.reference.drop(name)
        self.key = self._digest()
        write_record(self._state, _State(self.key, self.unstable), FORMAT)

    @property
    def shortfall(self) -> str | None:
        """Why some values are not compared."""
        if self.failure:
            return f"the good end gave no outputs to compare with: {self.failure.symptom}"
        if self.unstable:
            return (
                f"the good end disagrees with itself from run to run on {', '.join(self.unstable)}"
                ", so those values were not compared. Look for a race or an uninitialised read, "
                "or allow a tolerance with `compare`"
            )
        return None
