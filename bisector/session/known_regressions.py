"""Choose one of a recipe's known regressions, for a user who has asked no question."""

from bisector.model import Event, Progress
from bisector.recipe import Recipe
from bisector.testing.set_up_faults import missing_gpu
from bisector.workspace.options import Options


def with_a_question(recipe: Recipe, options: Options, progress: Progress | None) -> Recipe:
    """Take the first known regression that can run here, unless a probe or an end is given."""
    given, known = recipe.overrides, recipe.spec.regressions
    if given.probe or given.run or given.good or given.bad or given.test or options.find_fix:
        return recipe
    passed_over: list[str] = []
    for name, regression in known.items():
        chosen = recipe.with_regression(name)
        if not options.host and missing_gpu(chosen):
            passed_over.append(name)
            continue
        text = f"bisecting the recipe's known regression `{name}`: {regression.about}"
        if passed_over:
            text += f". This machine lacks the GPU for {' and '.join(passed_over)}"
        if progress:
            progress(Event("note", text))
        return chosen
    return recipe
