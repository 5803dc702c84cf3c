"""Compare what goes into the builds of two commits, and give testers in which it is the same."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from bisector.bisecting.question import Question
from bisector.bisecting.tester import Alike, Difference, Revisions
from bisector.building.builds import Builds
from bisector.building.settings import BuildSettings
from bisector.building.stack import SearchAxis
from bisector.building.targets import PlannedBuild
from bisector.errors import InputError
from bisector.span import Span
from bisector.text import short
from bisector.toolchains.choice import Toolchain, best

if TYPE_CHECKING:
    from bisector.testing.real_tester import RealTester


class ProjectWentBack(InputError):
    """The guilty project of a stack is at an older commit on the newer side."""


class BuildSetUp:
    """`bisecting.tester.SetUp` says what each member is for."""

    def __init__(self, tester: RealTester) -> None:
        self._tester = tester
        self._builds = tester.builds
        self.own_name = tester.space.recipe.name
        self.is_built_here = not tester.space.recipe.spec.source.releases
        self.steps: Mapping[str, Revisions] = tester.builds.axis.combinations

    def differences(self, older: str, newer: str) -> list[Difference]:
        comparisons = (self._submodules, self._toolchains, self._eras)
        return [found for compare in comparisons if (found := compare(older, newer))]

    def revisions(self, commit: str) -> Revisions:
        stack = self._builds.builder.stack
        revisions = stack.revisions(commit, self._builds.axis)
        return {name: revisions[name] for name in stack.projects}

    def over_steps(self, steps: Mapping[str, Revisions], span: Span) -> RealTester:
        combinations = {name: dict(revisions) for name, revisions in steps.items()}
        return self._along(SearchAxis(combinations=combinations), span)

    def within(self, project: str, pins: Revisions, span: Span) -> RealTester:
        if self._builds.builder.stack.projects[project].history.contains(span.older, span.newer):
            raise ProjectWentBack(
                f"the change comes with {project or self.own_name} going back from "
                f"{short(span.older)} to {short(span.newer)}, which leaves no commits to search; "
                "search those two the other way round"
            )
        return self._along(SearchAxis(project, dict(pins)), span)

    def _along(self, axis: SearchAxis, span: Span) -> RealTester:
        tester = self._tester
        builds = Builds.of(self._builds.builder, axis)
        conditions = replace(tester.conditions, builds=builds).for_span(span)
        question = Question(span, classify=tester.question.classify)
        return replace(tester, conditions=conditions, question=question)

    def _submodules(self, older: str, newer: str) -> Difference | None:
        """What could not be fetched for one side cannot be given to it."""
        builds = [self._builds.find(commit, clean=False) for commit in (older, newer)]
        if not (builds[0] and builds[1]):
            return None
        before, after = ({each.path for each in b.missing_submodules} for b in builds if b)
        if before == after:
            return None
        change = f"where {', '.join(sorted(before ^ after))} could be fetched for only one"
        return Difference("the set of submodules", change, ())

    def _toolchains(self, older: str, newer: str) -> Difference | None:
        before, after = self._builds.moving_part(older), self._builds.moving_part(newer)
        if before.toolchain == after.toolchain or after.rule.supplied:
            return None
        ways = []
        for toolchain in _worth_trying(before, after):
            builds = self._builds.with_toolchain(toolchain)
            name = ", ".join(builds.moving_part(newer).plan.versions()) or toolchain.name
            ways.append(Alike(self._tester.with_builds(builds), name, toolchain == after.toolchain))
        old, new = before.plan.versions(), after.plan.versions()
        gone = ", ".join(each for each in old if each not in new) or before.toolchain.name
        come = ", ".join(each for each in new if each not in old) or after.toolchain.name
        return Difference("the toolchain", f"from {gone} to {come}", ways)

    def _eras(self, older: str, newer: str) -> Difference | None:
        before, after = (self._builds.moving_part(each).plan.settings for each in (older, newer))
        changes = _describe_changes(before, after)
        if not changes:
            return None
        ways = [
            Alike(
                self._tester.with_builds(self._builds.with_era_of(commit)),
                f"the era of {short(commit)}",
                commit == newer,
            )
            for commit in (newer, older)
        ]
        change = f"in {' and '.join(changes)}"
        return Difference("the recipe's era", change, ways, belongs_to_the_commit=True)


def _worth_trying(older: PlannedBuild, newer: PlannedBuild) -> list[Toolchain]:
    """Start with what fits both. A side's own toolchain costs one build, and a third one two."""
    planner = newer.project.planner
    fit_both = [
        each for each in planner.fitting(newer.commit) if each in planner.fitting(older.commit)
    ]
    own = [newer.toolchain, older.toolchain]
    first = [toolchain for toolchain in own if toolchain in fit_both]
    if fit_both and not first:
        timely = [each for each in planner.options(older.commit) if each in fit_both]
        first = [best(timely or fit_both, newer.rule.preferred)]
    return list(dict.fromkeys([*first, *own]))


def _describe_changes(before: BuildSettings, after: BuildSettings) -> list[str]:
    """Name what two eras do differently, apart from choosing a toolchain."""
    old, new = (each.era_variables | each.spec.env for each in (before, after))
    changes = [
        f"{name} (from {old.get(name) or 'nothing'} to {new.get(name) or 'nothing'})"
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    ]
    if patches := set(before.spec.patches) ^ set(after.spec.patches):
        changes.append(f"the patches ({', '.join(sorted(patches))})")
    if (before.spec.steps, before.spec.files) != (after.spec.steps, after.spec.files):
        changes.append(f"the steps ({before.where('steps')}, then {after.where('steps')})")
    return changes
