"""Probe or mark one commit, with no search."""

from dataclasses import replace

from bisector.model import Kind, Progress, Verdict
from bisector.recipe import Recipe
from bisector.repairs.repairer import Repairer
from bisector.result import Outcome
from bisector.testing.conditions import Conditions
from bisector.testing.empty_passes import DRIVER_UNUSED, has_a_driver, passed_without_the_driver
from bisector.testing.marks import Marks
from bisector.testing.observer import Observer
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve
from bisector.testing.set_up_faults import require_gpu
from bisector.text import short
from bisector.workspace.options import Options
from bisector.workspace.workspace import Workspace, open_workspace


def test(
    recipe: Recipe, revision: str, options: Options | None = None, progress: Progress | None = None
) -> Outcome:
    """Probe a clean build of one commit afresh, `options.repeat` times."""
    require_gpu(recipe, options)
    with open_workspace(recipe, options, progress) as space:
        commit = space.history.resolve(revision, "REV")
        tester = tester_for(space, commit)
        builds, reference = tester.conditions.builds, tester.conditions.reference
        repairer = Repairer(space, builds)
        if reference and space.built(builds, reference.commit, clean=True).failure:
            repairer.repair(reference.commit)
        outcome = outcome_of(tester, commit)
        if outcome.example.symptom.kind is Kind.BUILD_FAILED and repairer.repair(commit):
            outcome = outcome_of(tester, commit)
        notes = [
            f"It was built with {space.builder.repairs.path(repair)}, from {short(repair.commit)}, "
            f"against this error: {repair.error}. --no-repair leaves that out."
            for repair in builds.repairs_of(commit)
        ]
        return replace(outcome, notes=(*outcome.notes, *notes))


def tester_for(space: Workspace, commit: str) -> Observer:
    """Prepare to test one commit. The good end is built only if the probe compares with it."""
    recipe = space.recipe
    good = resolve(recipe, space.history, "good") if recipe.probe.expect.good else None
    builds = space.builds.for_range(good or commit, commit)
    builds.targets.require_buildable(commit)
    conditions = Conditions(ProbeRunner(space, recipe), builds)
    if good:
        space.retry_failed_good_end(builds, good, {good, commit})
        conditions = conditions.compared_with(good)
    return Observer(space, conditions, good=good)


def outcome_of(tester: Observer, commit: str) -> Outcome:
    """Run the probe as often as was asked. A build that has failed before is tried again."""
    space = tester.space
    stored = tester.conditions.builds.find(commit, clean=True)
    if stored and stored.failure:
        space.builder.forget(stored)
    runs = [tester.observe(commit, clean=True)]
    if runs[0].symptom.kind is not Kind.BUILD_FAILED:
        runs += [tester.observe(commit, clean=True) for _ in range(space.options.repeat - 1)]
    shortfall = tester.conditions.shortfall
    notes = [shortfall] if shortfall else []
    recipe = tester.conditions.recipe
    if has_a_driver(recipe) and passed_without_the_driver(recipe.probe, runs[0]):
        notes.append(DRIVER_UNUSED)
    return Outcome(tuple(runs), space.history.describe([commit])[commit], tuple(notes))


def mark(
    recipe: Recipe, revision: str, verdict: Verdict | None, options: Options, progress: Progress
) -> str:
    """Record a person's verdict for this recipe's probe, or with None take it back."""
    with open_workspace(recipe, options, progress) as space:
        commit = space.history.resolve(revision, "REV")
        Marks(space, recipe).record(commit, verdict)
        return commit
