"""Compare a commit with and without a patch. A suite is compared test by test."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import SerializerFunctionWrapHandler, model_serializer

from bisector.hunting.comparison import comparers_for
from bisector.hunting.news import Check, describe_outcomes
from bisector.hunting.outcome import PASS
from bisector.hunting.records import TipOutcome
from bisector.model import Progress
from bisector.outputs.terminal import describe_patch
from bisector.recipe import Recipe
from bisector.records import Json, Record
from bisector.result import Outcome
from bisector.session.single import built_for_test, fresh_runs, outcome_of
from bisector.testing.observer import Observer
from bisector.text import plain
from bisector.workspace.options import Options


@dataclass(frozen=True)
class PatchCheck(Record):
    """The runs of both sides, and for a suite what the patch does to each test."""

    without_patch: Outcome
    with_patch: Outcome
    regressions: list[TipOutcome] = field(default_factory=list)
    fixes: list[TipOutcome] = field(default_factory=list)
    """Each has the symptom that it had without the patch."""
    known: list[TipOutcome] = field(default_factory=list)
    flaky: list[TipOutcome] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        """Whether the patch breaks nothing, and either fixes a test or leaves none failing."""
        if self.regressions or self.problems:
            return False
        only_flakes_fail = bool(self.flaky) and not self.known
        return bool(self.fixes) or only_flakes_fail or self.with_patch.example.symptom.passed

    @model_serializer(mode="wrap")
    def _flatten(self, write: SerializerFunctionWrapHandler) -> Json:
        """In JSON, the patched side's keys stand at the top, as those of a plain `test` do."""
        return {**self.with_patch.to_json(), **write(self)}

    def __str__(self) -> str:
        lines = [describe_patch(self.without_patch, self.with_patch), *self.problems]
        lines += describe_outcomes("The patch breaks", self.regressions)
        lines += describe_outcomes("The patch fixes", self.fixes)
        lines += describe_outcomes("Known", self.known)
        lines += describe_outcomes("Flaky", self.flaky)
        if self.with_patch.example.tests and not (self.regressions or self.fixes or self.problems):
            lines += ["", "The patch changes no test."]
        return plain("\n".join(lines))


def check_patch(
    recipe: Recipe,
    revision: str,
    patch: Path,
    options: Options,
    progress: Progress,
    carry: Sequence[str] = (),
) -> PatchCheck:
    building = built_for_test(recipe, revision, patch, carry, options, progress)
    with building as (tester, commit, patched):
        if recipe.probe.is_suite and not recipe.probe.selection.test:
            check = _compare_tests(tester, commit, patched)
        else:
            without = outcome_of(tester, commit, fresh_runs(tester, commit))
            check = PatchCheck(without, outcome_of(tester, patched, fresh_runs(tester, patched)))
    # The patched copy is a commit of the private clone, which the user does not have.
    return replace(check, with_patch=replace(check.with_patch, commit=check.without_patch.commit))


def _compare_tests(tester: Observer, commit: str, patched: str) -> PatchCheck:
    space, recipe = tester.space, tester.conditions.recipe
    builds, lists = tester.conditions.builds, recipe.probe.selection.lists
    found = Check(patched, base=commit)
    (comparer,) = comparers_for(space, builds, [recipe], found, lists, commit)
    comparer.compare()
    name, runs = recipe.probe.name, comparer.runs
    without, with_it = (
        outcome_of(runs.whole.tester, side, runs.whole.take(side, space.options.repeat))
        for side in (commit, patched)
    )
    regressions, fixes = [], []
    for difference in comparer.differences:
        test, symptom = difference.test or None, difference.change.symptom
        assert symptom
        if difference.change.outcome == PASS:
            fixes.append(TipOutcome(name, test, "pass", symptom))
        else:
            regressions.append(TipOutcome(name, test, "fail", symptom))
    return PatchCheck(
        without, with_it, regressions, fixes, found.known, found.flaky, found.problems
    )
