"""One probe, set up to run on stored builds: here or on the host, and under which key."""

from dataclasses import replace
from typing import Any

from bisector.building.store import Build
from bisector.building.target import OWN
from bisector.model import Event, Kind, Observation
from bisector.probing.isolation import Driver
from bisector.probing.keys import machine, probe_key
from bisector.probing.prober import Attempt, Prober, Runner
from bisector.probing.reference_runner import ReferenceRunner, installed_driver
from bisector.process import OWNER
from bisector.recipe import Probe, Recipe
from bisector.remote.host import HostProber
from bisector.session.installed import driver_in_prefix, driver_variables
from bisector.session.limits import limits_for
from bisector.session.workspace import Workspace
from bisector.storage import stamps
from bisector.text import fingerprint, short


class Rig:
    """It runs the probe, and writes nothing down."""

    def __init__(self, space: Workspace, recipe: Recipe, *, unattended: bool = False) -> None:
        self.space, self.recipe, self._unattended = space, recipe, unattended
        builder, spec, host = space.builder, recipe.spec, space.host
        self._ignored = [space.work, *builder.stack.projects[OWN].plans.base.scratch]
        env = driver_variables(recipe, builder.places)
        common = probe_key(recipe.probe, env, self._ignored, host.machine if host else machine())
        driver = spec.driver.model_dump(include={"library", "env", "device"})
        self._common = fingerprint(common, driver, recipe.limits_key)
        runner = self.runner(recipe.probe)
        self._reference_runner = ReferenceRunner(
            runner, space.work / "references", spec.limits.first_timeout
        )
        self._keys: dict[str, str] = {}
        self._traced: set[str] = set()
        self.slowest_pass: float | None = None
        """The timeout is derived from it."""

    def runner(self, probe: Probe) -> Runner:
        space = self.space
        if space.host:
            return HostProber(space.host, probe, self._ignored)
        return Prober(probe, space.work / "run", {OWNER: str(space.work)})

    def key(self, commit: str, build: Build) -> str:
        """Of the observations that can be made of this build."""
        name = " ".join([build.key, *build.manifests.values()])
        if name not in self._keys:
            space, libraries = self.space, [*build.libraries]
            if self.recipe.spec.driver.icd:
                libraries.append(str(self.driver(commit, build).library))
            system: list[Any] = space.host.stamps(libraries) if space.host else stamps(libraries)
            if any(era.root or era.wrapper for era in self.recipe.spec.build.every_era):
                system += filter(None, [space.builder.own_target(commit).system.identity])
            trees = name if self.recipe.trees else None
            self._keys[name] = fingerprint(self._common, build.install, trees, system)
        return self._keys[name]

    def placed(self, commit: str, *, clean: bool) -> Build:
        return self.space.placed(commit, clean=clean, trees=bool(self.recipe.trees))

    def driver(self, commit: str, build: Build) -> Driver:
        """The build must be in place."""
        builder = self.space.builder
        target = builder.own_target(commit)
        find = self.space.host.installed_driver if self.space.host else installed_driver
        driver = driver_in_prefix(self.recipe, builder.places, build.install, target.tools, find)
        return replace(driver, system=target.system)

    def attempt(self, commit: str, build: Build) -> Attempt:
        """A plain run of a build that is in place."""
        space, recipe = self.space, self.recipe
        # gdb takes seconds, so it is called for the first hang and for those that may be quoted.
        backtrace = build.install not in self._traced and (build.clean or not self._traced)
        limits = limits_for(
            recipe.probe, recipe.spec.limits, self.slowest_pass, backtrace=backtrace
        )
        space.runs += 1
        log = space.work / "logs" / f"probe-{short(commit)}-{space.sitting[:6]}-{space.runs}.log"
        log.parent.mkdir(exist_ok=True)
        space.progress(Event("doing", f"probing {short(commit)}"))
        if space.host:
            names = ("PREFIX", *(("SOURCE_DIR", "BUILD_DIR") if recipe.trees else ()))
            space.host.wanted = {space.builder.places[n]: build.manifests[n] for n in names}
        if recipe.probe.spec.metric:
            space.quiet()
        return Attempt(self.driver(commit, build), limits, log, unattended=self._unattended)

    def run(self, attempt: Attempt) -> Observation:
        observation = self._reference_runner.run(attempt)
        if observation.symptom.kind is Kind.HANG:
            self._traced.add(attempt.driver.identity)
        if observation.symptom.passed:
            self.slowest_pass = max(observation.seconds, self.slowest_pass or 0.0)
        return replace(observation, sitting=self.space.sitting)
