"""What each name of a search stands for: a target for every project, and the key of the whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bisector.building.build_plan import BuildPlan
from bisector.building.planner import ToolchainRule
from bisector.building.stack import Project, SearchAxis, Stack
from bisector.building.target import Target
from bisector.errors import InputError
from bisector.history import History, Releases
from bisector.recipe.named import expand
from bisector.toolchains.choice import Toolchain


@dataclass(frozen=True)
class PlannedBuild:
    """One project's part of a build. Nothing has been solved or fetched for it yet."""

    name: str
    project: Project
    commit: str
    rule: ToolchainRule
    plan: BuildPlan

    @property
    def toolchain(self) -> Toolchain:
        """The toolchain as the recipe has it, which is the same for every release."""
        return self.project.planner.toolchain(self.commit, self.rule)

    @property
    def files(self) -> list[Path]:
        """The scripts and patches that the build reads besides the source."""
        patches = self.project.planner.patches(self.commit, self.plan)
        settings = self.plan.settings
        named = [*settings.files, *settings.files_for(self.commit)]
        return [*named, *(patch for patch in patches if isinstance(patch, Path))]

    def target(self, key: str, repairs: Sequence[Path]) -> Target:
        """Fetch the toolchain if need be, check its tools, and describe the build."""
        plan, settings, planner = self.plan, self.plan.settings, self.project.planner
        planner.require_tools(self.commit, self.rule, fetch=True)
        source = settings.recipe.spec.source
        history = self.project.history
        named = {"COMMIT": self.commit}
        if isinstance(history, Releases):
            named = history.variables(self.commit)
        named |= plan.tools
        return Target(
            project=self.name,
            commit=self.commit,
            key=key,
            plan=plan.key,
            steps=settings.spec.steps,
            env={name: expand(value, named) for name, value in plan.env.items()} | named,
            patches=[*planner.patches(self.commit, self.plan), *repairs],
            submodules=source.submodules,
            timeout=settings.spec.timeout,
            writable=settings.writable,
            system=plan.system,
            toolchains=plan.directories,
            files=[*self.files, *repairs],
            inherited=settings.inherited,
            required=plan.required,
            precompile=settings.spec.precompile,
        )


class Targets:
    """An immutable view of a stack, for one axis and one choice of toolchains."""

    def __init__(
        self,
        stack: Stack,
        axis: SearchAxis,
        rules: Mapping[str, ToolchainRule],
        era_of: str | None = None,
    ) -> None:
        """With `era_of`, each commit of the moving project gets that commit's era."""
        self._era_of = era_of
        self.stack = stack
        self.axis = axis
        self.rules = rules
        self.history: History = stack.projects[axis.project].history
        """The history of the names."""
        if axis.combinations:
            subject = "(a step from the good stack to the bad)"
            self.history = Releases(list(axis.combinations), subject)
        self._parts: dict[str, dict[str, PlannedBuild]] = {}
        self._keys: dict[str, dict[str, str]] = {}

    def parts(self, name: str) -> dict[str, PlannedBuild]:
        """Plan each project's build, in the order of building."""
        if name not in self._parts:
            revisions = self.stack.revisions(name, self.axis)
            parts: dict[str, PlannedBuild] = {}
            for each, project in self.stack.projects.items():
                rule = _supplied_by([parts[need] for need in project.member.needs])
                rule = rule or self.rules[each]
                era_of = self._era_of if each == self.axis.project else None
                plan = project.planner.plan(revisions[each], rule, era_of)
                parts[each] = PlannedBuild(each, project, revisions[each], rule, plan)
            self._parts[name] = parts
        return self._parts[name]

    def own_keys(self, name: str) -> dict[str, str]:
        """Give each project's key, without the builds that it needs. This solves the toolchains."""
        if name not in self._keys:
            self._keys[name] = {
                each: part.project.planner.key(part.commit, part.plan)
                for each, part in self.parts(name).items()
            }
        return self._keys[name]

    def solved(self, name: str) -> bool:
        return all(part.plan.solved for part in self.parts(name).values())

    def refusal(self, name: str) -> str | None:
        refusals = (part.project.planner.refusal(part.commit) for part in self.parts(name).values())
        return next(filter(None, refusals), None)

    def require_buildable(self, name: str) -> None:
        """Raise InputError if the recipe refuses the name, or the machine lacks a tool for it."""
        if refusal := self.refusal(name):
            raise InputError(refusal)
        for part in self.parts(name).values():
            part.project.planner.require_tools(part.commit, part.rule, fetch=False)


def _supplied_by(needed: list[PlannedBuild]) -> ToolchainRule | None:
    """A project whose releases are conda's packages is the toolchain of those that need it."""
    for part in needed:
        if part.plan.toolchain != part.toolchain:
            return ToolchainRule(forced=part.plan.toolchain, supplied=True)
    return None
