"""The projects that are installed together, and which commit of each goes with which."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bisector.building.planner import BuildPlanner
from bisector.building.release_list import open_releases
from bisector.building.target import OWN, places
from bisector.errors import InputError
from bisector.history import Clone, History
from bisector.layout import InWork
from bisector.recipe import Recipe
from bisector.recipe.stack import StackMember, members
from bisector.toolchains.provisioner import Provisioner

StackRevisions = dict[str, str]
"""A commit for each project."""


@dataclass(frozen=True)
class SearchAxis:
    """What moves in a search, and so what the names that get built stand for."""

    project: str = OWN
    """The names are this project's commits."""
    pins: StackRevisions = field(default_factory=dict)
    """The other projects' commits, where those are not as the recipe says."""
    combinations: Mapping[str, StackRevisions] = field(default_factory=dict)
    """In place of both: each name stands for a commit of every project."""


@dataclass(frozen=True)
class Project:
    """One project of the stack, opened."""

    member: StackMember
    history: History
    planner: BuildPlanner


def _open_history(
    recipe: Recipe, home: Path, owner_env: Mapping[str, str], *, offline: bool
) -> History:
    if recipe.spec.source.releases:
        return open_releases(recipe, home, offline=offline)
    home.mkdir(parents=True, exist_ok=True)
    return Clone(recipe.origin, home / InWork.CLONE, owner_env, recipe.setting("repo")[1])


class Stack:
    """A recipe's projects. A recipe with no `stack` is a stack of one."""

    def __init__(
        self,
        recipe: Recipe,
        work: Path,
        jobs: int,
        owner_env: Mapping[str, str],
        provisioner: Provisioner,
    ) -> None:
        self.projects: dict[str, Project] = {}
        """In the order of building."""
        for name, member in members(recipe).items():
            paths = places(work, name)
            home = paths["SOURCE_DIR"].parent
            history = _open_history(member.recipe, home, owner_env, offline=provisioner.offline)
            variables = {key: str(path) for key, path in paths.items()} | {"JOBS": str(jobs)}
            planner = BuildPlanner(member.recipe, history, variables, provisioner)
            self.projects[name] = Project(member, history, planner)
        self._revisions = {
            name: {key: project.history.resolve(*at) for key, at in project.member.at.items()}
            for name, project in self.projects.items()
            if name != OWN
        }

    @property
    def moved(self) -> bool:
        """Whether the recipe gives a project one commit at the good end and one at the bad."""
        return any(at.get("good") != at.get("bad") for at in self._revisions.values())

    def revisions(self, name: str, axis: SearchAxis, end: str = "bad") -> StackRevisions:
        """Give every project's commit for a name. One that moved is at this `end` of its range."""
        if name in axis.combinations:
            return axis.combinations[name]
        commits = axis.pins | {axis.project: name}
        for project in self._revisions.keys() - commits.keys():
            at = self._revisions[project]
            commits[project] = at.get(end) or at.get("at") or self._by_date(project, commits[OWN])
        return commits

    def _by_date(self, name: str, commit: str) -> str:
        own = self.projects[OWN].history
        project = self.projects[name]
        if not isinstance(own, Clone) or not isinstance(project.history, Clone):
            raise InputError(f"{project.member.at['follow'][1]}: releases have no dates; use `at`")
        return project.history.as_of(self._revisions[name]["follow"], own.time(commit))
