"""Probe or mark one commit, with no search."""

from bisector.model import Kind, Progress, Verdict
from bisector.recipe import Recipe
from bisector.result import Outcome
from bisector.session.bench import Bench, marks_key
from bisector.session.options import Options
from bisector.session.span import resolve
from bisector.session.workspace import Workspace, open_workspace


def test(
    recipe: Recipe, revision: str, options: Options | None = None, progress: Progress | None = None
) -> Outcome:
    """Probe a clean build of one commit afresh, `options.repeat` times."""
    with open_workspace(recipe, options, progress) as space:
        return outcome_of(bench_for_tests(space), space.history.resolve(revision, "REV"))


def bench_for_tests(space: Workspace) -> Bench:
    """The good end is built only if the probe compares with it."""
    bench, recipe = Bench(space, space.recipe), space.recipe
    if recipe.probe.expect.good and (good := resolve(recipe, space.history, "good")):
        bench.trust(good)
    return bench


def outcome_of(bench: Bench, commit: str) -> Outcome:
    space = bench.space
    if (stored := space.builder.find(commit, clean=True)) and stored.failure:
        space.builder.forget(stored)
    runs = [bench.observe(commit, clean=True)]
    if runs[0].symptom.kind is not Kind.BUILD_FAILED:
        runs += [bench.observe(commit, clean=True) for _ in range(space.options.repeat - 1)]
    notes = (bench.shortfall,) if bench.shortfall else ()
    return Outcome(tuple(runs), space.history.describe([commit])[commit], notes)


def mark(
    recipe: Recipe, revision: str, verdict: Verdict | None, options: Options, progress: Progress
) -> str:
    """Record a person's verdict for this recipe's probe, or with None take it back."""
    with open_workspace(recipe, options, progress) as space:
        commit = space.history.resolve(revision, "REV")
        space.journal.mark(marks_key(recipe), commit, verdict)
        return commit
