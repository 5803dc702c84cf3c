"""One bisection, as the user asks for it."""

from dataclasses import replace

from bisector.bisecting.question import Question
from bisector.result import Result
from bisector.session.answering import answer, answer_for_a_stack, answer_without_a_good_end
from bisector.session.exact_measure import answer_for_a_measure
from bisector.session.layers import with_its_layer
from bisector.span import Span
from bisector.testing.conditions import Conditions
from bisector.testing.imported import read_imported
from bisector.testing.probe_runner import ProbeRunner
from bisector.testing.revisions import resolve_ends
from bisector.workspace.ending import keep_ending
from bisector.workspace.workspace import Workspace


def bisect_in(space: Workspace) -> Result:
    """Bisect with the recipe's probe, between the ends that the user or an import gave."""
    recipe = space.recipe
    older, newer = resolve_ends(recipe, space.history, find_fix=space.options.find_fix)
    if older is None:
        older, newer = _imported_ends(space, newer)
    keep_ending(space, None)
    result = _search(space, older, newer)
    selection = recipe.probe.selection
    if selection.test and not selection.whole_suite and result.status.ends_agree:
        space.note(f"alone, {selection.test} is the same at both ends; running the whole suite")
        space.recipe = recipe.with_test(selection.test, whole_suite=True)
        keep_ending(space, None)
        result = _search(space, older, newer)
    if result.patterns:
        space.note(f"{result.reason}; taking that as the symptom")
        note = (
            f"What it prints is the symptom: {result.reason}. To go by its exit status alone, add "
            "--must-print '^'."
        )
        space.recipe = recipe.with_patterns(result.patterns)
        keep_ending(space, None)
        result = _search(space, result.span.older, newer)
        result = replace(result, notes=(note, *result.notes))
    keep_ending(space, result)
    return result


def _imported_ends(space: Workspace, newer: str) -> tuple[str | None, str]:
    """Take the ends that the user has not given from an imported bisection, if it still holds."""
    recipe = space.recipe
    imported = read_imported(space.work, recipe.probe.name, space.options.find)
    if imported is None or imported.good is None or imported.bad is None:
        return None, newer
    good, bad = (space.history.resolve(end, "import") for end in (imported.good, imported.bad))
    tip_has_not_moved = recipe.setting("bad")[0] is None and newer == imported.tip
    return (good, bad) if newer == bad or tip_has_not_moved else (None, newer)


def _search(space: Workspace, older: str | None, newer: str) -> Result:
    conditions = Conditions(ProbeRunner(space, space.recipe), space.builds)
    span = Span(older or newer, newer, space.options.find_fix)
    if space.builder.stack.moved:
        return answer_for_a_stack(conditions, span)
    if older is None:
        return answer_without_a_good_end(conditions, newer)
    conditions = conditions.for_span(span)
    if space.recipe.probe.spec.measure:
        result = answer_for_a_measure(conditions, span)
    else:
        result = answer(conditions, Question(span))
    result = with_its_layer(result, conditions)
    return replace(result, builds=space.builder.made, runs=space.runs, seconds=space.clock.seconds)
