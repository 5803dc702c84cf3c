"""Run one probe on stored builds, here or on the test host. Nothing is written to the journal."""

from dataclasses import replace

from bisector.building.build_plan import BuildPlan
from bisector.building.builds import Builds
from bisector.building.store import Build
from bisector.building.target import OWN
from bisector.comparing.reference import Reference
from bisector.layout import InWork
from bisector.model import Event, Kind, Observation
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.keys import machine, probe_key
from bisector.probing.prober import Prober, Runner
from bisector.probing.reference_runner import ReferenceRunner, installed_driver
from bisector.process import OWNER
from bisector.recipe import Probe, Recipe, load_probe
from bisector.remote.host import HostProber
from bisector.storage import stamps
from bisector.testing.built_driver import driver_in_prefix, driver_variables
from bisector.testing.empty_passes import has_a_driver
from bisector.testing.limits import limits_for
from bisector.text import duration, fingerprint, short
from bisector.workspace.workspace import Workspace

_SECONDS_FOR_A_TRIVIAL_KERNEL = 60
_SLOW_APPLICATION = 20
"""Seconds. With a slower application, recording it and replaying one launch saves time."""


class ProbeRunner:
    """Runs the recipe's probe, and says under which key its runs on a build belong."""

    def __init__(self, space: Workspace, recipe: Recipe, *, unattended: bool = False) -> None:
        self.space = space
        self.recipe = recipe
        self.slowest_pass: float | None = None
        """The seconds from which the timeout is derived."""
        self._unattended = unattended
        self._places = space.builder.places
        self._build_files = [space.work, *space.builder.stack.projects[OWN].planner.base.scratch]
        """Files in these places belong to the builds, and not to the probe."""
        env = driver_variables(recipe, self._places, {})
        facts = space.host.machine if space.host else machine()
        driver = recipe.spec.driver
        self._common_key = fingerprint(
            probe_key(recipe.probe, env, self._build_files, facts),
            {"library": driver.library, "env": driver.env, "device": driver.device},
            recipe.limits_key,
        )
        self._reference_runner = ReferenceRunner(
            self.prober(recipe.probe),
            space.work / InWork.REFERENCES,
            recipe.spec.limits.first_timeout,
        )
        self._keys: dict[str, str] = {}
        self._hung: set[str] = set()
        """The installs of which a backtrace has been taken."""

    def prober(self, probe: Probe) -> Runner:
        """Make a prober for any probe, on the machine where this one runs."""
        space = self.space
        if space.host:
            return HostProber(space.host, probe, self._build_files)
        return Prober(probe, space.work / InWork.RUN, {OWNER: str(space.work)})

    def key(self, builds: Builds, commit: str, build: Build) -> str:
        """Identify the runs of this probe on this build. Builds with the same files share them."""
        read = [
            digest
            for part in builds.part_builds(commit, build).values()
            if part and part.reads_trees
            for digest in part.manifests.values()
        ]
        name = " ".join([build.key, *build.manifests.values(), *read])
        if name not in self._keys:
            libraries = list(build.libraries)
            if self.recipe.spec.driver.icd:
                libraries.append(str(self.driver(builds, commit, build).library))
            host = self.space.host
            system: list[object] = [*(host.stamps(libraries) if host else stamps(libraries))]
            system += self._driver_plan(builds, commit).probe_key
            trees = name if self.recipe.trees or read else None
            self._keys[name] = fingerprint(self._common_key, build.install, trees, system)
        return self._keys[name]

    def note_pass(self, seconds: float) -> None:
        self.slowest_pass = max(seconds, self.slowest_pass or 0.0)

    def placed(self, builds: Builds, commit: str, *, clean: bool) -> Build:
        """Make the build if need be, and put the files that the probe needs in place."""
        return self.space.placed(builds, commit, self.recipe, clean=clean)

    def driver(self, builds: Builds, commit: str, build: Build) -> Driver:
        """Describe the driver of a build that is in place."""
        plan = self._driver_plan(builds, commit)
        variables = builds.targets.parts(commit)[OWN].plan.settings.era_variables | plan.tools
        find = self.space.host.installed_driver if self.space.host else installed_driver
        driver = driver_in_prefix(self.recipe, self._places, build.install, variables, find)
        return replace(driver, system=replace(plan.system, aliases=build.aliases))

    def attempt(self, builds: Builds, commit: str, build: Build) -> Attempt:
        """Prepare a plain run of a build that is in place."""
        space, recipe = self.space, self.recipe
        # gdb takes seconds, so it is called for the first hang and for those that may be quoted.
        backtrace = build.install not in self._hung and (build.clean or not self._hung)
        limits = limits_for(
            recipe.probe, recipe.spec.limits, self.slowest_pass, backtrace=backtrace
        )
        space.runs += 1
        log = (
            space.work / InWork.LOGS / f"probe-{short(commit)}-{space.sitting[:6]}-{space.runs}.log"
        )
        log.parent.mkdir(exist_ok=True)
        space.progress(Event("doing", f"probing {short(commit)}"))
        if space.host:
            names = list(build.manifests) if recipe.trees or build.reads_trees else ["PREFIX"]
            space.host.wanted = {self._places[name]: build.manifests[name] for name in names}
            space.host.toolchains = self._driver_plan(builds, commit).directories
        if recipe.probe.spec.metric:
            space.wait_for_local_builds()
        return Attempt(self.driver(builds, commit, build), limits, log, unattended=self._unattended)

    def run(self, attempt: Attempt) -> Observation:
        observation = self._reference_runner.run(attempt)
        self.space.builder.keep_trees_that_were_read(observation)
        if observation.symptom.kind is Kind.HANG:
            self._hung.add(attempt.driver.identity)
        if observation.symptom.passed:
            self._suggest_capture(observation)
            self.note_pass(observation.seconds)
        return replace(observation, sitting=self.space.sitting)

    def run_on(
        self,
        builds: Builds,
        commit: str,
        *,
        clean: bool,
        against: Reference | None,
        record: Reference | None = None,
    ) -> Observation:
        """Put the commit's build in place, and run the probe on it once."""
        attempt = self.attempt(builds, commit, self.placed(builds, commit, clean=clean))
        return self.run(replace(attempt, against=against, record=record))

    def device_works(self, builds: Builds, commit: str, *, clean: bool) -> bool | None:
        """Run a trivial kernel on the commit's build. Returns None if there is no device to ask."""
        if self.recipe.probe.spec.compile_only or not has_a_driver(self.recipe):
            return None
        attempt = self.attempt(builds, commit, self.placed(builds, commit, clean=clean))
        limits = replace(attempt.limits, seconds=_SECONDS_FOR_A_TRIVIAL_KERNEL, backtrace=False)
        prober = self.prober(load_probe("vector-add"))
        return prober.run(replace(attempt, limits=limits)).symptom.passed

    def _suggest_capture(self, run: Observation) -> None:
        is_first_slow_pass = (self.slowest_pass or 0) < _SLOW_APPLICATION < run.seconds
        if is_first_slow_pass and run.library and self.recipe.overrides.run:
            self.space.note(
                f"one run takes {duration(run.seconds)}; with --capture, a bisection replays only "
                "the launch that goes wrong, and runs the application about four times"
            )

    def _driver_plan(self, builds: Builds, commit: str) -> BuildPlan:
        """Give the plan of the project that installs the driver, whose toolchain a probe gets."""
        return builds.targets.parts(commit)[self.recipe.spec.driver.built_by].plan
