"""Probe a commit and write down what happened; and give the search all that is written down."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import mean, median

from bisector.building.store import Build
from bisector.errors import SetupError
from bisector.model import BuildRuns, Kind, Observation, Status, Symptom
from bisector.probing.reference import Reference
from bisector.recipe import Recipe
from bisector.search import Conclusion, Costs, Graph
from bisector.session.baseline import Baseline
from bisector.session.health import Health, Witness, look_back
from bisector.session.rig import Rig
from bisector.session.workspace import Workspace
from bisector.text import fingerprint, short

_OVERHEAD = 0.01
"""Seconds that the harness adds to a run, so that no run is free."""

_RECENT = 16
"""So many builds are looked at for a pass to derive the first timeout from."""

Lens = Callable[[Observation], Observation]


def looks_like_set_up(symptom: Symptom) -> bool:
    return symptom.kind is Kind.NO_DEVICE or symptom.code in ("exit 126", "exit 127")


def marks_key(recipe: Recipe) -> str:
    """What marks are filed under: they outlive changes to the probe's files and timeout."""
    return fingerprint(recipe.probe.name, recipe.probe.spec.command)


class Bench:
    """One probe, in one sitting."""

    def __init__(
        self, space: Workspace, recipe: Recipe, *, unattended: bool = False, epoch: str = ""
    ) -> None:
        """Observations under another `epoch` are not seen."""
        look_back(space)
        self.space, self.recipe, self.epoch = space, recipe, epoch
        self._builder, self._journal = space.builder, space.journal
        self.rig = Rig(space, recipe, unattended=unattended)
        self.health = Health(space, self._witness)
        self.good: str | None = None
        """A commit that is known to work. What fails there is a fault of the set-up."""
        self.ends: tuple[str, ...] = ()
        self.baseline: Baseline | None = None
        self.lens: Lens | None = None
        """How the search is to see each observation."""
        self._reference_commit: str | None = None
        self._timed: set[str] = set()

    def trust(self, good: str) -> None:
        """Take `good` as the good end."""
        self.good, builder = good, self._builder
        build = builder.find(good, clean=False)
        if build and build.failure:
            failed = [b for _, b in builder.stored() if b.failure]
            for own in [b for b in failed if b.key == build.key]:
                builder.forget(own)
            if not self.space.built(good, clean=True).failure:  # so the machine was at fault
                for other in [b for b in failed if b.key != build.key]:
                    builder.forget(other)
        self.compare_with(good)

    def compare_with(self, commit: str) -> None:
        """Take its outputs as the reference, if the probe wants one."""
        if not self.recipe.probe.expect.good:
            return
        build = self.space.built(commit, clean=True)
        name = "none" if build.failure else self.rig.key(commit, build)
        baseline = Baseline(self.space.work / "baselines" / (name + self.epoch))

        def run(against: Reference | None, record: Reference | None) -> Observation:
            if build.failure:
                return Observation(build.failure, log=build.log)
            observation = self._run(commit, True, against, record)
            if looks_like_set_up(observation.symptom):
                raise self.set_up_fault(observation)
            return observation

        if not baseline.key:
            baseline.record(run)
        self.baseline, self._reference_commit = baseline, commit

    @property
    def shortfall(self) -> str | None:
        """Why values that the probe would compare with the good end's were not compared."""
        if self.baseline is None and self.recipe.probe.expect.good:
            return "no good end is given, so the outputs were not compared; give one with --good"
        return self.baseline.shortfall if self.baseline else None

    @property
    def reference(self) -> Reference | None:
        return self.baseline.reference if self.baseline else None

    def evidence_for(self, graph: Graph) -> list[BuildRuns]:
        """With the marks in place of their commits' builds. The ends are always tested."""
        marks = self._journal.marks(marks_key(self.recipe))
        marks = {c: marks[c] for c in marks.keys() - {graph.names[0], graph.names[-1]}}
        known = [
            self._evidence(commit, build)
            for commit, build in self._builder.stored()
            if commit in graph.index and commit not in marks
        ]
        return known + [BuildRuns.marked(c, marks[c]) for c in sorted(marks) if c in graph.index]

    def costs(self, evidence: list[BuildRuns]) -> Costs:
        """A new build is an incremental one, and most repeated runs are of builds that pass."""
        builds = [build for _, build in self._builder.stored() if not build.failure]
        quick = [build for build in builds if not build.clean] or builds
        runs = [run for known in evidence if known.built for run in known.observations]
        runs = [run for run in runs if run.symptom.passed] or runs
        return Costs(
            median(build.seconds for build in quick) if quick else 1.0,
            _OVERHEAD + (mean(run.seconds for run in runs) if runs else 1.0),
        )

    def observe(self, commit: str, *, clean: bool = False) -> Observation:
        """One more run, on a stored build if there is one."""
        build = self.rig.placed(commit, clean=clean)
        if build.failure:
            return self._failed(commit, build.failure, build)
        key = self._key(commit, build)
        if self.rig.slowest_pass is None:
            for other, stored in list(self._builder.stored())[-_RECENT:]:
                self._evidence(other, stored)
        self._note_times(key)
        observation = self.health.observe(key, commit, lambda: self._run(commit, clean))
        if observation.symptom.kind is Kind.HOST_DIED:
            if commit == self.good:
                raise SetupError(f"the good end cannot be tested: {observation.symptom.detail}")
            return observation
        if commit == self._reference_commit and self.baseline and "differs" in observation.facts:
            if self.health.vouch():  # or else it was the device that differed
                self.baseline.drop(observation.facts["differs"])
            return self.observe(commit, clean=clean)
        if looks_like_set_up(observation.symptom):
            return self._without_a_device(commit, build, observation)
        believed = self.health.record(key, commit, observation)
        return observation if believed else self.observe(commit, clean=clean)

    def stands(self, conclusion: Conclusion, good: str) -> bool:
        """False if it rested on a wedged device's failures, which are dropped now."""
        if conclusion.status in (Status.FOUND, Status.RANGE):
            return self.health.vouch()
        build = self._builder.find(good, clean=False)
        if (
            conclusion.status is not Status.NO_GOOD
            or conclusion.look_further
            or not build
            or build.failure
        ):
            return True
        run = partial(self._run, good, build.clean)
        return self.health.vouch() and self.health.look_again(
            Witness(self._key(good, build), good, run)
        )

    def set_up_fault(self, observation: Observation) -> SetupError:
        symptom = observation.symptom
        cure = "check `driver.library`, `driver.device` and access to the device"
        if symptom.kind is Kind.BUILD_FAILED:
            cure = "install the tool that the step needs, and list it under `build.requires`"
        elif symptom.kind is not Kind.NO_DEVICE:
            cure = f"make sure that the command at {self.recipe.probe.where} is found and can run"
        log = f"\nlog: {observation.log}" if observation.log else ""
        return SetupError(f"the good end cannot be tested: {symptom}; {cure}{log}")

    def _failed(self, commit: str, failure: Symptom, build: Build) -> Observation:
        observation = Observation(failure, build.seconds, log=build.log)
        if commit == self.good and looks_like_set_up(failure):
            raise self.set_up_fault(observation)
        if commit in self.ends and failure.message in ("killed", "submodules"):
            raise SetupError(
                f"the end {short(commit)} could not be built: {failure.detail}. "
                f"That is the machine's doing; cure it, and run again\nlog: {build.log}"
            )
        return observation

    def _without_a_device(self, commit: str, build: Build, run: Observation) -> Observation:
        """If the device is gone for a commit that worked too, that says nothing of this one."""
        key, witness = self._key(commit, build), self._witness()
        self._journal.end()
        if witness and witness.key != key and self.recipe.spec.recover:
            believed = self.health.record(key, commit, run, check=True)
            return run if believed else self.observe(commit, clean=build.clean)
        if commit == self.good:
            if not self.health.vouch():
                return self.observe(commit, clean=build.clean)
            if build.clean:
                raise self.set_up_fault(run)
            return self.observe(commit, clean=True)
        self.good = self.good or (witness.commit if witness and witness.key != key else None)
        if self.good is None:
            self._journal.hold(key, run)
        else:
            self.observe(self.good)
            self._journal.add(key, commit, run, doubtful=False)
        return run

    def _witness(self) -> Witness | None:
        """In a search: the good end, or failing that any build, if it has passed."""
        stored = [pair for pair in self._builder.stored() if self.ends and not pair[1].failure]
        for commit, build in sorted(stored, key=lambda p: (p[0] != self.good, not p[1].clean)):
            key = self._key(commit, build)
            if not build.evicted and any(run.symptom.passed for run in self._journal.under(key)):
                return Witness(key, commit, partial(self._run, commit, build.clean))
        return None

    def _key(self, commit: str, build: Build) -> str:
        return (
            self.rig.key(commit, build) + (self.baseline.key if self.baseline else "") + self.epoch
        )

    def _evidence(self, commit: str, build: Build) -> BuildRuns:
        if build.failure:
            key = f"{build.key} {build.clean}"
            runs: tuple[Observation, ...] = (
                Observation(build.failure, build.seconds, log=build.log),
            )
            return BuildRuns(commit, build.clean, key, runs)
        key = self._key(commit, build)
        runs = self._note_times(key)
        runs = tuple(map(self.lens, runs)) if self.lens else runs
        # The search counts on a key's runs only ever being added to.
        return BuildRuns(commit, build.clean, f"{key} {self._journal.drops}", runs)

    def _note_times(self, key: str) -> tuple[Observation, ...]:
        """The key's runs. The passes of earlier sittings count towards the timeout too."""
        runs = self._journal.under(key)
        if key not in self._timed and (times := [r.seconds for r in runs if r.symptom.passed]):
            self.rig.slowest_pass = max(*times, self.rig.slowest_pass or 0.0)
        self._timed.add(key)
        return runs

    def _run(
        self,
        commit: str,
        clean: bool,
        against: Reference | None = None,
        record: Reference | None = None,
    ) -> Observation:
        attempt = self.rig.attempt(commit, self.rig.placed(commit, clean=clean))
        against = None if record else against or self.reference
        return self.rig.run(replace(attempt, against=against, record=record))
