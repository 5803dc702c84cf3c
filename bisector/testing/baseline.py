"""The good end's outputs, as the reference for a probe that has no other."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from bisector.comparing.reference import Reference
from bisector.model import Observation
from bisector.recipe.named import digests
from bisector.storage import empty
from bisector.text import fingerprint

FORMAT = 1
_CHECKS = 2
"""The good end is run this often against its own outputs, to find those that vary."""

RunGoodEnd = Callable[[Reference | None, Reference | None], Observation]
"""Runs the probe on the good end: against the first reference, recording into the second."""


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
        with suppress(OSError, ValueError, KeyError):
            state = json.loads(self._state.read_bytes())
            if state["format"] == FORMAT and state["key"] == self._digest():
                self.key, self.unstable = state["key"], state["unstable"]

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
        state = {"format": FORMAT, "key": self.key, "unstable": self.unstable}
        self._state.write_text(json.dumps(state))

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
