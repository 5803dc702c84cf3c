"""The probes that a hunt or a check runs, and the work directory that they share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bisector.model import Observation, Progress
from bisector.recipe import Recipe
from bisector.session import Options
from bisector.suites.lists import Lists
from bisector.suites.verdict import ended_early
from bisector.testing.set_up_faults import looks_like_set_up, missing_gpu, require_gpu
from bisector.workspace.workspace import Workspace, open_workspace

_SECONDS_FOR_REPEATS = 30.0
"""Further runs of a probe are made only as far as they fit into this time."""
_RESULTS_IN_REPEATS = 300_000
"""Nor are more results than this read for them, however quickly a suite writes them."""
RUN_OVERHEAD = 0.01
"""Seconds that the harness adds to a run, so that no run is free."""
MANY_SUSPECTS = 10
"""When more of a suite's tests than this have changed, runs of the whole suite are cheaper."""


def every_probe(recipe: Recipe, lists: Lists) -> list[Recipe]:
    """Give the recipe once for each probe that the flags choose and the lists do not skip."""
    overrides = recipe.overrides
    chosen = any(flag is not None for flag in (overrides.probe, overrides.run, overrides.test))
    recipes = [recipe] if chosen else [recipe.with_probe(name) for name in recipe.spec.probes]
    return [each for each in recipes if not lists.skipped(each.probe.name, whole=True)]


@contextmanager
def workspace_for(
    recipe: Recipe, probes: Sequence[Recipe], options: Options | None, progress: Progress | None
) -> Iterator[Workspace]:
    if all(map(missing_gpu, probes)):
        require_gpu(recipe, options)
    trees = {name for each in probes for name in each.trees}
    # A commit that does not build is news, and a repair would hide it.
    options = replace(options or Options(), repair=False)
    with open_workspace(recipe, options, progress, trees) as space:
        yield space


def affordable_runs(run: Observation) -> int:
    """Count the runs like this one that are cheap enough to make without a reason for suspicion."""
    by_time = int(_SECONDS_FOR_REPEATS / (run.seconds + RUN_OVERHEAD))
    return min(by_time, _RESULTS_IN_REPEATS // max(len(run.tests), 1))


def why_not_in_full(recipe: Recipe, runs: Sequence[Observation]) -> str | None:
    """Say so if these runs of one commit did not test all that the probe is there for."""
    name = recipe.probe.name
    has_results = any(run.tests or run.symptom.message == "skipped" for run in runs)
    empty_suite = recipe.probe.is_suite and not has_results
    if empty_suite or all(looks_like_set_up(run.symptom) for run in runs):
        return f"{name} could not run: {runs[0].symptom}"
    if recipe.probe.spec.cts and all(run.messages and ended_early(run.symptom) for run in runs):
        return f"{name} ended in {list(runs[0].tests)[-1]}, so its later tests were not run"
    return None
