"""Say whether a release's change is in the driver or its compiler, by swapping them crosswise."""

import os
from dataclasses import replace
from fnmatch import fnmatch

from bisector.bisecting.question import GoodEnd, Question
from bisector.building.objects import identity
from bisector.history.releases import with_the_compiler_of
from bisector.model import Status
from bisector.result import Result
from bisector.search.matching import similar
from bisector.session.answering import answer
from bisector.session.exact_measure import answer_for_a_measure
from bisector.testing.conditions import Conditions

_NOTES = {
    "compiler": "It lies in the compiler's libraries: {older} behaves as {newer} does once it has "
    "that release's compiler.",
    "driver": "It lies in the driver, and not in its compiler: {newer} still differs from {older} "
    "when it has that release's compiler.",
}


def with_its_layer(result: Result, conditions: Conditions) -> Result:
    good, bad = result.edge("good"), result.edge("bad")
    is_a_release = conditions.recipe.spec.source.releases and not result.project
    if not (is_a_release and good and bad and result.symptom and result.status is Status.FOUND):
        return result
    edge = result.span.between(good.commit.hash, bad.commit.hash, find_fix=result.find == "fix")
    older, newer = edge.older, edge.newer
    if _compiler(conditions, older) == _compiler(conditions, newer):
        return result
    conditions.runner.space.note("the compiler's libraries differ too; swapping them crosswise")
    for layer, driver, compiler in (("compiler", older, newer), ("driver", newer, older)):
        mixed = with_the_compiler_of(driver, compiler)
        if _compiler(conditions, mixed) != _compiler(conditions, compiler):
            continue
        span = replace(edge, newer=mixed)
        if conditions.recipe.probe.spec.measure:
            trial = answer_for_a_measure(conditions, span, parents=(older,))
        else:
            trial = answer(conditions, Question(span, GoodEnd.UNPROVEN, parents=(older,)))
        passing = trial.edge("good")
        works = passing and passing.example.symptom.passed
        same = trial.symptom and similar(result.symptom.signature, trial.symptom.signature)
        if trial.status is Status.FOUND and works and same:
            note = _NOTES[layer].format(older=older, newer=newer)
            if layer == "compiler":  # The driver's commits would only lead to a new pin.
                result = replace(result, next_command=None)
            return replace(result, layer=layer, notes=(note, *result.notes))
    note = (
        "The driver and its compiler changed together. Neither could be shown to do it alone, as "
        "when each only works with its own release of the other."
    )
    return replace(result, notes=(note, *result.notes))


def _compiler(conditions: Conditions, release: str) -> dict[str, object] | None:
    """Identify the release's compiler by its files, or give None if it cannot be unpacked."""
    space, globs = conditions.runner.space, conditions.recipe.spec.driver.compiler
    if not globs:
        return {}
    build = space.built(conditions.builds, release, clean=False)
    if build.failure:
        return None
    installed = space.builder.store.objects.manifest(build.manifests["PREFIX"])
    names = (path for path in installed if any(fnmatch(os.path.basename(path), g) for g in globs))
    return {os.path.basename(path): identity({"": installed[path]}) for path in names}
