"""What goes into the search and what comes out of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bisector.model import Change, Status, Symptom, Verdict

Picker = Callable[[Mapping[str, Verdict]], str | None]
"""Given the settled verdicts, names the next commit to build, or None when it has no more."""

# Looking for something that may never show is worth a few builds' time, and a user will wait a
# minute however quick the builds are.
_PATIENCE_BUILDS = 3
_PATIENCE_SECONDS = 60.0

# An extra check gets this share of a build's time, or these seconds if builds are quick, but never
# more than this many runs. That keeps it a small part of the cost.
_CHECK_BUILD_SHARE = 0.5
_CHECK_LEAST_SECONDS = 2.0
_CHECK_MOST_RUNS = 12

# A run is dear if it takes longer than this, and longer than so many builds.
_DEAR_RUN_SECONDS = 120.0
_DEAR_RUN_BUILDS = 3


@dataclass(frozen=True)
class Settings:
    """What the user asked for."""

    find_fix: bool = False
    confidence: float = 0.995
    repeat: int = 1
    better: str | None = None
    """`higher` or `lower`, where the probe has a metric."""
    declared: bool = False
    """The probe has a `bad-if`, so no other failure can be the symptom."""
    guess: bool = False
    """The good end is only a guess, and there are older ones to try."""
    any_failure: bool = False
    """Every failure of the probe is the symptom, unless the good end has it too."""


@dataclass(frozen=True)
class Costs:
    """Measured seconds for a new build and for a probe run."""

    build: float
    run: float

    @property
    def runs_are_dear(self) -> bool:
        """Whether the user mostly waits for the probe, so that builds are spent to save runs."""
        return self.run > max(_DEAR_RUN_SECONDS, _DEAR_RUN_BUILDS * self.build)

    def patience(self, least: int, most: int) -> int:
        """Give the number of runs to spend on something that may never show."""
        runs = max(_PATIENCE_SECONDS, _PATIENCE_BUILDS * self.build) / self.run
        return int(min(max(runs, least), most))

    def cheap_runs(self) -> int:
        """Give the number of runs that an extra check may take. It is 0 for a dear probe."""
        seconds = max(self.build * _CHECK_BUILD_SHARE, _CHECK_LEAST_SECONDS)
        return min(int(seconds / self.run), _CHECK_MOST_RUNS)


@dataclass(frozen=True)
class Test:
    """A request to probe these commits in this order, after building any that are not stored."""

    __test__ = False  # pytest would otherwise collect this class by its name.

    commits: tuple[str, ...]
    why: str
    clean: bool = False
    """The first commit needs a clean build."""
    until_failure: bool = False
    """Come back as soon as a run does not pass."""
    remaining: int | None = None
    """How many commits are in the range that best fits the runs so far."""


@dataclass(frozen=True)
class Conclusion:
    """What the observations establish."""

    status: Status
    symptom: Symptom | None = None
    candidates: tuple[str, ...] = ()
    confidence: float | None = None
    reason: str | None = None
    change: Change | None = None
    notes: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    patterns: Mapping[str, str] = field(default_factory=dict)
    """The probe's settings with which the ends would differ, where they do not without."""
    look_further: bool = False
    """The guess at a good end was wrong, or may have been."""
    runs_are_outdated: bool = False
    """The search is stuck on runs that cannot be repeated. The reason says which."""
    shows: Callable[[Symptom], bool] = lambda symptom: False
    """Whether a run's outcome is the symptom that was searched for."""
