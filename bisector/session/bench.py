"""Build a commit, probe it and write down what happened."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean, median

from bisector.building import Build, Builder, DamagedError
from bisector.building.toolchain import stamps
from bisector.building.upkeep import prune
from bisector.errors import SetupError
from bisector.history import History
from bisector.model import Event, Evidence, Kind, Observation, Progress, Symptom, Verdict
from bisector.probing.keys import probe_key
from bisector.probing.prober import Attempt, Prober
from bisector.probing.referee import Referee
from bisector.probing.reference import Reference
from bisector.process import OWNER, Sandbox
from bisector.recipe import Recipe
from bisector.search import Costs, Graph
from bisector.session.baseline import Baseline
from bisector.session.installed import driver_in_prefix, driver_variables
from bisector.session.journal import Journal
from bisector.session.limits import limits_for
from bisector.session.options import Options
from bisector.session.span import open_history
from bisector.session.workdir import claimed, default_work_dir
from bisector.text import duration, fingerprint, short

_OVERHEAD = 0.01
"""Seconds that the harness adds to a run, so that no run is free."""


def looks_like_set_up(symptom: Symptom) -> bool:
    return symptom.kind is Kind.NO_DEVICE or symptom.code in ("exit 126", "exit 127")


@contextmanager
def open_bench(recipe: Recipe, options: Options, progress: Progress) -> Iterator["Bench"]:
    with ExitStack() as stack:
        work = stack.enter_context(claimed(options.work_dir or default_work_dir(recipe)))
        marks = {OWNER: str(work)}
        jobs = options.jobs or len(os.sched_getaffinity(0))
        progress(Event("doing", "reading the history"))
        history = open_history(recipe, work, marks)
        if history.stale:
            progress(Event("note", f"could not fetch; using the last copy: {history.stale}"))
        builder = Builder(recipe, history, work, jobs=jobs, marks=marks)
        stack.enter_context(closing(builder.store))
        journal = stack.enter_context(closing(Journal(work / "journal.sqlite")))
        if not Sandbox.works():
            progress(Event("note", "bubblewrap does not work here, so builds are not confined"))
        yield Bench(recipe, work, history, builder, journal, progress)
        prune(builder.store, recipe.spec.limits.store)


class Bench:
    """One recipe and one probe, in one sitting."""

    def __init__(
        self,
        recipe: Recipe,
        work: Path,
        history: History,
        builder: Builder,
        journal: Journal,
        progress: Progress,
    ) -> None:
        self.recipe, self.work, self.history, self.builder = recipe, work, history, builder
        self._journal, self.progress = journal, progress
        prober = Prober(recipe.probe, work / "run", {OWNER: str(work)})
        self._referee = Referee(prober, work / "references", recipe.spec.limits.first_timeout)
        env = driver_variables(recipe, builder.places)
        common = probe_key(recipe.probe, env, [work, *builder.plans.base.scratch])
        self._common = fingerprint(common, recipe.spec.driver.model_dump(), recipe.limits_key)
        self._symptom = fingerprint(recipe.probe.name, recipe.probe.spec.command)
        """What marks are filed under: they outlive changes to the probe's files and timeout."""
        self._keys: dict[str, str] = {}
        self._sitting = os.urandom(8).hex()
        self._traced: set[str] = set()
        self.good: str | None = None
        """A commit that is known to work. What fails there is a fault of the set-up."""
        self.ends: tuple[str, ...] = ()
        self.baseline: Baseline | None = None
        self.runs = 0

    def trust(self, good: str) -> None:
        """Take `good` as the good end."""
        self.good = good
        build = self.builder.find(good, clean=False)
        if build and build.failure:
            failed = [b for _, b in self.builder.stored() if b.failure]
            for own in [b for b in failed if b.key == build.key]:
                self.builder.forget(own)
            if not self.placed(good, clean=True).failure:  # so the machine was at fault
                for other in [b for b in failed if b.key != build.key]:
                    self.builder.forget(other)
        if self.recipe.probe.expect.good:
            self._record_baseline(good)

    @property
    def shortfall(self) -> str | None:
        """Why values that the probe would compare with the good end's were not compared."""
        if self.baseline is None and self.recipe.probe.expect.good:
            return "no good end is given, so the outputs were not compared; give one with --good"
        return self.baseline.shortfall if self.baseline else None

    def evidence(self) -> list[Evidence]:
        found = []
        for commit, build in self.builder.stored():
            if build.failure:
                run = Observation(build.failure, build.seconds, log=build.log)
                found.append(Evidence(commit, build.clean, f"{build.key} {build.clean}", (run,)))
            else:
                key = self._key(build)
                found.append(Evidence(commit, build.clean, key, self._journal.under(key)))
        return found

    def evidence_for(self, graph: Graph) -> list[Evidence]:
        """With the marks in place of their commits' builds. The ends are always tested."""
        marks = self._journal.marks(self._symptom)
        marks = {c: marks[c] for c in marks.keys() - {graph.names[0], graph.names[-1]}}
        known = [build for build in self.evidence() if build.commit not in marks]
        known += [Evidence.marked(*item) for item in sorted(marks.items())]
        return [build for build in known if build.commit in graph.index]

    def mark(self, commit: str, verdict: Verdict | None) -> None:
        self._journal.mark(self._symptom, commit, verdict)

    def costs(self, evidence: list[Evidence]) -> Costs:
        """A new build is an incremental one, and most repeated runs are of builds that pass."""
        builds = [build for _, build in self.builder.stored() if not build.failure]
        quick = [build for build in builds if not build.clean] or builds
        runs = [run for known in evidence if known.built for run in known.observations]
        runs = [run for run in runs if run.symptom.passed] or runs
        return Costs(
            median(build.seconds for build in quick) if quick else 1.0,
            _OVERHEAD + (mean(run.seconds for run in runs) if runs else 1.0),
        )

    def observe(self, commit: str, *, clean: bool = False) -> Observation:
        """One more run, on a stored build if there is one."""
        build = self.placed(commit, clean=clean)
        if build.failure:
            if commit == self.good and looks_like_set_up(build.failure):
                raise self.set_up_fault(Observation(build.failure, log=build.log))
            if commit in self.ends and build.failure.message in ("killed", "submodules"):
                raise SetupError(
                    f"the end {short(commit)} could not be built: {build.failure.detail}. "
                    f"That is the machine's doing; cure it, and run again\nlog: {build.log}"
                )
            return Observation(build.failure, build.seconds, log=build.log)
        key = self._key(build)
        against = self.baseline.reference if self.baseline else None
        observation = self._run(commit, build, against, None)
        if commit == self.good and self.baseline and "differs" in observation.facts:
            self.baseline.drop(observation.facts["differs"])
            return self.observe(commit, clean=clean)
        if not looks_like_set_up(observation.symptom):
            self._journal.add(key, commit, observation)
        elif commit != self.good:
            # If the device is gone for a commit that worked too, that says nothing of this one.
            witness = self.good or self._has_passed(besides=key)
            if witness is None:
                self._journal.hold(key, observation)
                return observation
            self.good = witness
            self.observe(witness)
            self._journal.add(key, commit, observation)
        elif build.clean:
            raise self.set_up_fault(observation)
        else:
            return self.observe(commit, clean=True)
        return observation

    def _has_passed(self, besides: str) -> str | None:
        """In a look for a good end, a commit that can vouch for the set-up."""
        for build in self.evidence() if self.ends else ():
            if build.key != besides and any(run.symptom.passed for run in build.observations):
                return build.commit
        return None

    def set_up_fault(self, observation: Observation) -> SetupError:
        symptom = observation.symptom
        cure = "check `driver.library`, `driver.device` and access to the device"
        if symptom.kind is Kind.BUILD_FAILED:
            cure = "install the tool that the step needs, and list it under `build.requires`"
        elif symptom.kind is not Kind.NO_DEVICE:
            cure = f"make sure that the command at {self.recipe.probe.where} is found and can run"
        log = f"\nlog: {observation.log}" if observation.log else ""
        return SetupError(f"the good end cannot be tested: {symptom}; {cure}{log}")

    def _key(self, build: Build) -> str:
        manifests = build.manifests
        name = " ".join([build.key, *manifests.values()])
        if name not in self._keys:
            trees = name if self.recipe.trees else None
            system = stamps(build.libraries)
            self._keys[name] = fingerprint(self._common, build.install, trees, system)
        return self._keys[name] + (self.baseline.key if self.baseline else "")

    def placed(self, commit: str, *, clean: bool, retry: bool = True) -> Build:
        """The commit's build, made if need be, with its files in the prefix unless it failed."""
        build = self.builder.find(commit, clean=clean)
        if build is None or build.evicted:
            clean = clean or bool(build and build.clean)
            self.progress(Event("doing", f"building {short(commit)}{', clean' * clean}"))
            build = self.builder.build(commit, clean=clean)
            how = f"{'clean' if build.clean else 'incremental'}, {duration(build.seconds)}"
            text = f"does not build: {build.failure.detail}" if build.failure else f"built ({how})"
            log = f"\n  log: {build.log}" if build.failure else ""
            self.progress(Event("done", f"{short(commit)} {text}{log}"))
        try:
            if not build.failure:
                self.builder.place(commit, build)
        except DamagedError as error:
            self.builder.forget(build)
            if not retry:
                raise
            self.progress(Event("note", f"{error}; building {short(commit)} again"))
            self.builder.store.objects.drop_damaged()
            return self.placed(commit, clean=build.clean, retry=False)
        return build

    def _run(
        self, commit: str, build: Build, against: Reference | None, record: Reference | None
    ) -> Observation:
        recipe = self.recipe
        driver = driver_in_prefix(recipe, self.builder.places, build.install)
        passes = [r.seconds for e in self.evidence() for r in e.observations if r.symptom.passed]
        # gdb takes seconds, so it is called for the first hang and for those that may be quoted.
        backtrace = build.install not in self._traced and (build.clean or not self._traced)
        limits = limits_for(
            recipe.probe, recipe.spec.limits, max(passes, default=None), backtrace=backtrace
        )
        self.runs += 1
        log = self.work / "logs" / f"probe-{short(commit)}-{self._sitting[:6]}-{self.runs}.log"
        log.parent.mkdir(exist_ok=True)
        self.progress(Event("doing", f"probing {short(commit)}"))
        observation = self._referee.run(Attempt(driver, limits, log, against, record))
        if observation.symptom.kind is Kind.HANG:
            self._traced.add(build.install)
        return replace(observation, sitting=self._sitting)

    def _record_baseline(self, good: str) -> None:
        build = self.builder.find(good, clean=True) or self.placed(good, clean=True)
        key = "none" if build.failure else self._key(build)
        baseline = Baseline(self.work / "baselines" / key)

        def run(against: Reference | None, record: Reference | None) -> Observation:
            if build.failure:
                return Observation(build.failure, log=build.log)
            observation = self._run(good, self.placed(good, clean=True), against, record)
            if looks_like_set_up(observation.symptom):
                raise self.set_up_fault(observation)
            return observation

        if not baseline.key:
            baseline.record(run)
        self.baseline = baseline
