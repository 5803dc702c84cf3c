"""Test a commit: build it, run the probe, and record the run once it can be believed."""

from collections.abc import Container
from functools import partial

from bisector.bisecting.tester import OutdatedRuns
from bisector.building.store import Build
from bisector.errors import SetupError
from bisector.model import Kind, Observation, Symptom
from bisector.testing.conditions import Conditions
from bisector.testing.health import Health, KnownGoodBuild
from bisector.testing.journal_reader import JournalReader
from bisector.testing.set_up_faults import looks_like_set_up, set_up_fault
from bisector.text import short
from bisector.workspace.workspace import Workspace

_MOST_TRIES = 12
"""A run is void if the device was wedged or the reference changed. Neither recurs this often."""
_RECENT_COMMITS = 20
"""Where one commit is tested alone, the passes of so many others set its timeout."""


class Observer:
    """Joins the probe's runner, the journal's reader and the health checks."""

    def __init__(
        self,
        space: Workspace,
        conditions: Conditions,
        *,
        good: str | None = None,
        ends: Container[str] = (),
        among: Container[str] = (),
    ) -> None:
        """
        `good` is a commit that is known to work. The `ends` must not fail to build through the
        machine's doing. A build `among` those commits that has passed is used to check the device.
        """
        self.space = space
        self.conditions = conditions
        self.reader = JournalReader(conditions)
        self.health = Health(space)
        self._good = good
        self._ends = ends
        self._among = among
        self.health.check_last_run()

    def built(self, commit: str, *, clean: bool) -> Build:
        return self.space.built(self.conditions.builds, commit, clean=clean)

    def observe(self, commit: str, *, clean: bool = False) -> Observation:
        """Make one more run of the commit, on a stored build if there is one."""
        for _ in range(_MOST_TRIES):
            build = self.conditions.runner.placed(self.conditions.builds, commit, clean=clean)
            if build.failure:
                return self._failed_build(commit, build.failure, build)
            self._derive_timeout(commit)
            key = self.reader.key(commit, build)
            run = partial(self._run, commit, clean=clean)
            observation = self.health.survive(key, commit, run, self.known_good())
            # A run that read the build's own directories has given the build another key.
            build = self.built(commit, clean=build.clean)
            key = self.reader.key(commit, build)
            if observation.symptom.kind is Kind.HOST_DIED:
                if commit == self._good:
                    raise SetupError(f"the good end cannot be tested: {observation.symptom.detail}")
                return observation
            if self._drop_unstable_outputs(commit, observation):
                continue
            if looks_like_set_up(observation.symptom):
                believed = self._record_without_a_device(key, commit, build, observation)
                clean = build.clean or commit == self._good
            else:
                believed = self._record(key, commit, observation)
            if believed:
                return observation
        raise SetupError(
            f"none of {_MOST_TRIES} runs of {short(commit)} could be believed, since the device or "
            "the reference kept changing; check the machine, and run the same command again"
        )

    def known_good(self) -> KnownGoodBuild | None:
        """Find a stored build that has passed: the good end's if possible, and a clean one."""
        stored = self.conditions.builds.stored(self._among)
        usable = [
            (commit, build) for commit, build in stored if not (build.failure or build.evicted)
        ]
        usable.sort(key=lambda pair: (pair[0] != self._good, not pair[1].clean))
        for commit, build in usable:
            if any(run.symptom.passed for run in self.reader.runs(commit, build)):
                return self.as_known_good(commit, build)
        return None

    def as_known_good(self, commit: str, build: Build) -> KnownGoodBuild:
        run = partial(self._run, commit, clean=build.clean)
        runner, builds = self.conditions.runner, self.conditions.builds
        device_works = partial(runner.device_works, builds, commit, clean=build.clean)
        return KnownGoodBuild(self.reader.key(commit, build), commit, run, device_works)

    def forget_runs(self) -> None:
        """Drop every stored run of these commits, and the reference outputs. Builds are kept."""
        stored = self.conditions.builds.stored(self._among)
        keys = [self.reader.key(commit, build) for commit, build in stored if not build.failure]
        self.space.journal.drop(keys)
        if self.conditions.reference:
            self.conditions.reference.forget()

    def _record(self, key: str, commit: str, run: Observation) -> bool:
        try:
            return self.health.record(key, commit, run, self.known_good())
        except OutdatedRuns as outdated:
            self.space.note(f"{outdated}; the stored runs are dropped")
            self.forget_runs()
            return False

    def _run(self, commit: str, *, clean: bool) -> Observation:
        conditions = self.conditions
        against = conditions.reference_outputs()
        return conditions.runner.run_on(conditions.builds, commit, clean=clean, against=against)

    def _derive_timeout(self, commit: str) -> None:
        """Let the passes that earlier invocations recorded count towards the timeout too."""
        builder, others = self.space.builder, self._among
        # With a stack, the store also names commits that are not of this history.
        if not others and len(builder.stack.projects) == 1:
            others = builder.store.linked_commits()[-_RECENT_COMMITS:]
        for commits in ({commit}, others):
            if (seconds := self.reader.slowest_pass(commits)) is not None:
                self.conditions.runner.note_pass(seconds)

    def _failed_build(self, commit: str, failure: Symptom, build: Build) -> Observation:
        observation = Observation(failure, build.seconds, log=build.log)
        if commit == self._good and looks_like_set_up(failure):
            raise set_up_fault(observation, self.conditions.recipe.probe)
        killed = commit in self._ends and failure.message == "killed"
        if killed or (commit == self._good and build.missing_submodules):
            raise SetupError(
                f"the end {short(commit)} could not be built: {failure.detail}. "
                f"That may be the machine's doing; cure it, and run again\nlog: {build.log}"
            )
        return observation

    def _drop_unstable_outputs(self, commit: str, run: Observation) -> bool:
        """If the reference disagrees with itself, stop comparing those outputs, and return True."""
        reference = self.conditions.reference
        if not reference or "differs" not in run.facts:
            return False
        if not reference.come_from(self.conditions.builds, commit):
            return False
        if not reference.baseline.is_new:  # The probe may have changed since they were recorded.
            reference.forget()
        elif self.health.confirm_failures(self.known_good()):  # Or else the device differed.
            reference.baseline.drop(run.facts["differs"])
        return True

    def _record_without_a_device(
        self, key: str, commit: str, build: Build, run: Observation
    ) -> bool:
        """Record it if a commit that worked still has the device, or return False to retry."""
        journal, known_good = self.space.journal, self.known_good()
        other = known_good if known_good and known_good.key != key else None
        journal.end_run()
        if other and self.conditions.recipe.spec.recover:
            return self.health.record(key, commit, run, other, check=True)
        if commit == self._good:
            if self.health.confirm_failures(known_good) and build.clean:
                raise set_up_fault(run, self.conditions.recipe.probe)
            return False
        good = self._good or (other.commit if other else None)
        if good is None:
            journal.hold(key, run)
            return True
        # This raises if the good commit has lost the device too.
        Observer(self.space, self.conditions, good=good, among=self._among).observe(good)
        journal.add(key, commit, run, unconfirmed=False)
        return True
