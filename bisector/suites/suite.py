"""What each format of suite provides, and the results that it is read into."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from sys import intern

HARMLESS = ("pass", "skip")
"""Any other outcome is a failure."""
ENDS_EARLY = ("crash", "timeout", "incomplete")
EXPECTED_FAILURE = "expectedfail"
"""The outcome of a test whose own runner was told that it fails."""


class UnreadableResults(Exception):
    """A results file that is not in its format. The message says how."""


@dataclass
class Results:
    """What one run of a suite says about its tests."""

    outcomes: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    """What the tests that failed said."""
    no_device: str | None = None
    """The suite's complaint, if it could not find the device."""

    def add(self, name: str, outcome: str, message: str = "") -> None:
        """Record a test. If a name comes twice, its first failure stands."""
        if self.outcomes.get(name, "pass") not in HARMLESS:
            return
        # Many runs of a large suite are in memory at once, and so they share their names.
        self.outcomes[intern(name)] = intern(outcome)
        if message:
            self.messages[name] = message


@dataclass(frozen=True)
class Suite:
    """One format of test suite."""

    read: Callable[[Path, str], Results]
    """Reads the results file, and what the run printed. Raises OSError or UnreadableResults."""
    command: str | None = None
    """The shell text that runs it, unless the probe gives that."""
    results_file: str | None = None
    """Where it writes its results, under $OUTPUT_DIR, unless the probe gives that."""
    read_progress: Callable[[str, str], Results] | None = None
    """Reads what a run printed before it died. The test that was running gets the given outcome."""
    results_variable: str | None = None
    """The variable that tells the suite where to write that file."""
    program: str | None = None
    """The program whose file is part of the probe's key, if the command hides its name."""
    skip_status: int | None = None
    """The exit status with which it skips itself."""
    status_tells_failure: bool = True
    """Whether a failing exit status counts when the results give no verdict."""
