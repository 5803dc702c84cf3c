"""Compare a suite with and without a patch, test by test."""

from dataclasses import dataclass
from pathlib import Path

from bisector.evidence.patch import without_and_with
from bisector.hunting.branch_check import hunted_tracks, runs_against
from bisector.hunting.comparison import Comparer
from bisector.hunting.news import Check, describe_outcomes
from bisector.hunting.outcome import PASS
from bisector.hunting.records import TipOutcome
from bisector.model import Progress
from bisector.recipe import Recipe
from bisector.records import Json
from bisector.result import Outcome
from bisector.session import Options
from bisector.session.single import tester_for
from bisector.span import Span
from bisector.text import plain
from bisector.workspace.workspace import open_workspace


@dataclass(frozen=True)
class PatchCheck:
    """The runs of both sides, and what the patch does to each test."""

    unpatched: Outcome
    patched: Outcome
    regressions: list[TipOutcome]
    fixes: list[TipOutcome]
    """Each has the symptom that it had without the patch."""
    known: list[TipOutcome]
    flaky: list[TipOutcome]
    problems: list[str]

    @property
    def passed(self) -> bool:
        """Whether the patch breaks nothing, and either fixes a test or leaves none failing."""
        if self.regressions or self.problems:
            return False
        only_flakes_fail = bool(self.flaky) and not self.known
        return bool(self.fixes) or only_flakes_fail or self.patched.example.symptom.passed

    def to_json(self) -> Json:
        return self.patched.to_json() | {
            "with_patch": self.patched.to_json(),
            "without_patch": self.unpatched.to_json(),
            "regressions": [each.to_json() for each in self.regressions],
            "fixes": [each.to_json() for each in self.fixes],
            "known": [each.to_json() for each in self.known],
            "flaky": [each.to_json() for each in self.flaky],
            "problems": self.problems,
        }

    def __str__(self) -> str:
        commit = self.unpatched.commit
        lines = [f"{commit.hash} {commit.subject}"] if commit else []
        for label, side in (
            ("without the patch", self.unpatched),
            ("with the patch", self.patched),
        ):
            lines += [f"{label}: {side.example.symptom}", f"  log: {side.example.log}"]
        lines += self.problems
        lines += describe_outcomes("The patch breaks", self.regressions)
        lines += describe_outcomes("The patch fixes", self.fixes)
        lines += describe_outcomes("Known", self.known)
        lines += describe_outcomes("Flaky", self.flaky)
        if not (self.regressions or self.fixes or self.problems):
            lines += ["", "The patch changes no test."]
        return plain("\n".join(lines))


def check_patch(
    recipe: Recipe, revision: str, patch: Path, options: Options, progress: Progress
) -> PatchCheck:
    name = recipe.probe.name
    with open_workspace(recipe, options, progress) as space:
        commit, patched = without_and_with(space.history, revision, patch)
        builds = tester_for(space, commit).conditions.builds
        for side in (commit, patched):  # A build that has failed before is tried again.
            if (stored := builds.find(side, clean=True)) and stored.failure:
                space.builder.forget(stored)
        hunted = hunted_tracks(space, commit, [recipe])[name]
        runs = runs_against(space, builds, recipe, Span(commit, patched), hunted)
        found = Check(patched, base=commit)
        comparer = Comparer(runs, found, recipe.probe.selection.lists, hunted)
        comparer.compare()
        about = space.history.describe([commit])[commit]
        without, with_it = (
            Outcome(tuple(runs.whole.take(side, options.repeat)), about)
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
