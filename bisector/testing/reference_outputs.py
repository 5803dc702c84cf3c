"""One commit's outputs as the reference for a probe, recorded when they are first needed."""

from functools import cached_property

from bisector.building.builds import Builds
from bisector.comparing.reference import Reference
from bisector.layout import InWork
from bisector.model import Observation
from bisector.probing.made_up_inputs import fits
from bisector.storage import remove
from bisector.testing.baseline import Baseline
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.set_up_faults import looks_like_set_up, set_up_fault


class ReferenceOutputs:
    """The baseline of one build."""

    def __init__(self, runner: ProbeRunner, builds: Builds, commit: str, epoch: str) -> None:
        self.commit = commit
        self._runner = runner
        self._builds = builds
        self._epoch = epoch

    def come_from(self, builds: Builds, commit: str) -> bool:
        return commit == self.commit and builds.key(commit) == self._builds.key(commit)

    @cached_property
    def baseline(self) -> Baseline:
        """Open the stored outputs, or build the commit and record them."""
        runner, builds, commit = self._runner, self._builds, self.commit
        build = runner.space.built(builds, commit, clean=True)
        name = "none" if build.failure else runner.key(builds, commit, build)
        baseline = Baseline(runner.space.work / InWork.BASELINES / (name + self._epoch))

        def run(against: Reference | None, record: Reference | None) -> Observation:
            if build.failure:
                return Observation(build.failure, log=build.log)
            observation = runner.run_on(builds, commit, clean=True, against=against, record=record)
            if looks_like_set_up(observation.symptom):
                raise set_up_fault(observation, runner.recipe.probe)
            return observation

        if not baseline.key or not fits(runner.recipe.probe, baseline.reference):
            baseline.record(run)
        return baseline

    def forget(self) -> None:
        """Have the outputs recorded again when they are next needed."""
        remove(self.baseline.reference.directory)
        del self.baseline
