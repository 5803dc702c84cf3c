"""What a night and a check both do: choose the probes, build the tip, and run each probe."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from bisector.building.builds import Builds
from bisector.errors import SetupError
from bisector.hunting.comparison import Comparer
from bisector.hunting.locate import locate
from bisector.hunting.news import Night
from bisector.hunting.probe_night import ProbeNight
from bisector.hunting.records import BUILD, CodeChange
from bisector.model import Progress
from bisector.recipe import Recipe, typed_probe
from bisector.recipe.schema import DriverSpec
from bisector.span import Span
from bisector.suites.lists import Lists
from bisector.testing.conditions import Conditions
from bisector.testing.health import WedgedError
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.set_up_faults import missing_gpu, require_gpu
from bisector.text import short
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace, open_workspace


def every_probe(recipe: Recipe, lists: Lists) -> list[Recipe]:
    """Give the recipe once for each probe that the flags choose and the lists do not skip."""
    overrides = recipe.overrides
    chosen = any(flag is not None for flag in (overrides.probe, overrides.run, overrides.test))
    recipes = [recipe] if chosen else [recipe.with_probe(name) for name in recipe.spec.probes]
    return [each for each in recipes if not lists.skipped(each.probe.name, whole=True)]


def workspace_for(
    recipe: Recipe, probes: Sequence[Recipe], options: Options | None, progress: Progress | None
) -> AbstractContextManager[Workspace]:
    if all(map(missing_gpu, probes)):
        require_gpu(recipe, options)
    # A commit that does not build is news, and a repair would hide it.
    options = replace(options or Options(), repair=False)
    return open_workspace(recipe, options, progress, probes)


def build_failure(space: Workspace, builds: Builds, commit: str) -> str | None:
    """Build the commit, and say why if that fails.

    An earlier invocation's failure may be an outage's, so it is not believed.
    """
    builds.targets.require_buildable(commit)
    stored = builds.find(commit, clean=True)
    if stored and stored.failure and not space.builder.is_new(stored):
        space.builder.forget(stored)
    build = space.built(builds, commit, clean=True)
    if build.failure is None:
        return None
    return f"{short(commit)} does not build: {build.failure.detail} (log: {build.log})"


def bisect_the_build(
    space: Workspace, builds: Builds, night: Night, built: str
) -> CodeChange | None:
    """Find where the build broke after `built`. It is no news if no commit can be blamed."""
    spec = space.recipe.spec.model_copy(update={"driver": DriverSpec()})
    runner = ProbeRunner(space, replace(space.recipe, spec=spec, probe=typed_probe("true")))
    result = locate(Observer(space, Conditions(runner, builds)), Span(built, night.tip))
    if not result.status.names_commits:
        night.notes.append(f"No commit is blamed for the build: {result.reason}")
        return None
    return CodeChange(BUILD, None, result, "broken")


def run_probes(probes: Iterable[ProbeNight | Comparer], night: Night) -> None:
    for probe in probes:
        try:
            probe.run()
            if shortfall := probe.runs.whole.tester.conditions.shortfall:
                night.notes.append(f"{probe.runs.name}: {shortfall}.")
        except WedgedError:
            raise
        except SetupError as error:  # The other probes may still work.
            night.problems.append(str(error))
    if not night.problems and all(each.outcome == "skip" for each in night.outcomes):
        night.problems.append("every probe was skipped")


def finish(night: Night, space: Workspace) -> None:
    """Add what the workspace knows: the cost, and whether the fetch failed."""
    if stale := space.history.stale:
        night.problems.insert(0, f"could not fetch, so this tip may be old: {stale}")
    night.builds, night.runs, night.seconds = space.builder.made, space.runs, space.clock.seconds
