"""What one search is asked. Nothing here changes; a variation is a new question."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from bisector.building.builds import Builds
from bisector.comparing.reference import Reference
from bisector.model import Observation
from bisector.recipe import Recipe
from bisector.span import Span
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.reference_outputs import ReferenceOutputs

Classifier = Callable[[Observation], Observation]
"""Restates a run for the search, as when one test of a suite is to be the symptom."""


@dataclass(frozen=True)
class Conditions:
    """How a commit is tested: with which probe, on which builds, and against which outputs."""

    runner: ProbeRunner
    builds: Builds
    reference: ReferenceOutputs | None = None
    epoch: str = ""
    """Runs that were recorded under another epoch are not seen."""

    @property
    def recipe(self) -> Recipe:
        return self.runner.recipe

    def compared_with(self, commit: str) -> "Conditions":
        """Take this commit's outputs as the reference, if the probe wants one."""
        if not self.recipe.probe.expect.good:
            return self
        return replace(
            self, reference=ReferenceOutputs(self.runner, self.builds, commit, self.epoch)
        )

    def reference_outputs(self) -> Reference | None:
        """Give the outputs that runs are compared with. The first call may have to record them."""
        return self.reference.baseline.reference if self.reference else None

    @property
    def shortfall(self) -> str | None:
        """Why values that the probe would compare with the good end's were not compared."""
        if self.reference:
            return self.reference.baseline.shortfall
        if self.recipe.probe.expect.good:
            return "no good end is given, so the outputs were not compared; give one with --good"
        return None


class GoodEnd(Enum):
    """How far the good end is believed before it is tested."""

    TRUSTED = auto()
    """It is known to work, so a missing device or tool there is a fault of the set-up."""
    UNPROVEN = auto()
    """It may well fail, and that is then the answer."""
    GUESSED = auto()
    """It may well fail, and then there are older commits to try."""


@dataclass(frozen=True)
class Question:
    """Which commit between two ends changed how the probe ends?"""

    conditions: Conditions
    span: Span
    good_end: GoodEnd = GoodEnd.TRUSTED
    classify: Classifier | None = None
    parents: tuple[str, ...] = ()
    """If given, the newer end is only compared with these, and nothing between is searched."""


def question_for(
    conditions: Conditions, span: Span, classify: Classifier | None = None
) -> Question:
    """Ask the usual question: with toolchains for this range, and the good end as the reference."""
    builds = conditions.builds.for_range(span.older, span.newer)
    conditions = replace(conditions, builds=builds).compared_with(span.good)
    return Question(conditions, span, classify=classify)
