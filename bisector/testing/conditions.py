"""How the commits of one search are tested."""

from dataclasses import dataclass, replace

from bisector.building.builds import Builds
from bisector.comparing.reference import Reference
from bisector.recipe import Recipe
from bisector.span import Span
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.reference_outputs import ReferenceOutputs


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

    def for_span(self, span: Span) -> "Conditions":
        """Choose the toolchains for this range, and take its good end as the reference."""
        builds = self.builds.for_range(span.older, span.newer)
        return replace(self, builds=builds).compared_with(span.good)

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
