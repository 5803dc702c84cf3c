"""The projects that are installed together, and which commit of each goes with which."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisector.building.eras import Plans
from bisector.building.target import OWN, Target, places
from bisector.errors import InputError
from bisector.history import Clone, History, Releases
from bisector.recipe import Recipe
from bisector.recipe.stack import Member, members
from bisector.text import fingerprint

Lineup = dict[str, str]
"""A commit for each project."""


@dataclass(frozen=True)
class Focus:
    """What the names that get built stand for."""

    project: str = OWN
    """They are this project's commits."""
    pins: Lineup = field(default_factory=dict)
    """The other projects' commits, where those are not as the recipe says."""
    lineups: Mapping[str, Lineup] = field(default_factory=dict)
    """In place of both: each name stands for a whole lineup."""


@dataclass(frozen=True)
class Project:
    member: Member
    history: History
    plans: Plans


def open_history(recipe: Recipe, home: Path, marks: Mapping[str, str]) -> History:
    if recipe.spec.source.releases:
        return Releases(recipe.spec.source.releases)
    home.mkdir(parents=True, exist_ok=True)
    return Clone(recipe.origin, home / "repo.git", marks, recipe.setting("repo")[1])


class Stack:
    """A recipe with no `stack` is a stack of one."""

    def __init__(self, recipe: Recipe, work: Path, jobs: int, marks: Mapping[str, str]) -> None:
        self.projects: dict[str, Project] = {}
        """In the order of building."""
        for name, member in members(recipe).items():
            paths = places(work, name)
            history = open_history(member.recipe, paths["SOURCE_DIR"].parent, marks)
            given = {key: str(path) for key, path in paths.items()} | {"JOBS": str(jobs)}
            plans = Plans(member.recipe, history, given, name)
            self.projects[name] = Project(member, history, plans)
        self._revisions = {
            name: {key: project.history.resolve(*at) for key, at in project.member.at.items()}
            for name, project in self.projects.items()
            if name != OWN
        }

    @property
    def moved(self) -> bool:
        """Whether the recipe gives a project one commit at the good end and one at the bad."""
        return any(at.get("good") != at.get("bad") for at in self._revisions.values())

    def key(self, focus: Focus) -> str:
        """Changes whenever any name's key could."""
        keys = [project.plans.key for project in self.projects.values()]
        needs = [project.member.needs for project in self.projects.values()]
        return fingerprint(keys, needs, self._revisions, vars(focus)) if keys[1:] else keys[0]

    def lineup(self, name: str, focus: Focus, end: str = "bad") -> Lineup:
        if name in focus.lineups:
            return focus.lineups[name]
        commits = focus.pins | {focus.project: name}
        for project in self._revisions.keys() - commits.keys():
            at = self._revisions[project]
            commits[project] = at.get(end) or at.get("at") or self._by_date(project, commits[OWN])
        return commits

    def targets(self, lineup: Lineup) -> list[Target]:
        """A target's key covers those that it is built against."""
        found: dict[str, Target] = {}
        for name, project in self.projects.items():
            target = project.plans.target(lineup[name])
            if beneath := [found[need].key for need in project.member.needs]:
                target = replace(target, key=fingerprint(target.key, beneath))
            found[name] = target
        return list(found.values())

    def _by_date(self, name: str, commit: str) -> str:
        own, project = self.projects[OWN].history, self.projects[name]
        if not isinstance(own, Clone) or not isinstance(project.history, Clone):
            raise InputError(f"{project.member.at['follow'][1]}: releases have no dates; use `at`")
        return project.history.as_of(self._revisions[name]["follow"], own.time(commit))
