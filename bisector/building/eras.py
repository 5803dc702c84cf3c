"""Choose the plan for each commit, by the eras that match it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from bisector.building.plans import Plan
from bisector.building.target import Target
from bisector.history import Releases, Repository
from bisector.recipe import Recipe
from bisector.recipe.named import digests
from bisector.recipe.schema import WhenSpec
from bisector.text import fingerprint


class Plans:
    """Chooses the plan for each commit."""

    def __init__(
        self, recipe: Recipe, history: Repository | Releases, given: Mapping[str, str], project: str
    ) -> None:
        self._recipe, self._history, self._given, self._project = recipe, history, given, project
        self._chosen: dict[str, Plan] = {}
        self._plans: dict[tuple[int, ...], Plan] = {}
        self._targets: dict[str, Target] = {}
        self._revisions = {
            revision: history.resolve(revision, recipe.document.where("build", "eras", n, "when"))
            for n, era in enumerate(recipe.spec.build.eras)
            for revision in filter(None, (era.when.before, era.when.after))
        }
        self.base = self._plan(())
        singles = [self.base, *(self._plan((n,)) for n in range(len(recipe.spec.build.eras)))]
        self.key = fingerprint(
            [(plan.key, _identities(plan.patches(history))) for plan in singles],
            [era.when.model_dump() for era in recipe.spec.build.eras],
            self._revisions,
        )
        """Changes whenever any commit's key could."""

    def plan_of(self, commit: str) -> Plan:
        if commit not in self._chosen:
            eras = enumerate(self._recipe.spec.build.eras)
            matching = tuple(n for n, era in eras if self._matches(era.when, commit))
            self._chosen[commit] = self._plan(matching)
        return self._chosen[commit]

    def target(self, commit: str) -> Target:
        if commit not in self._targets:
            plan = self.plan_of(commit)
            patches = [
                patch
                for patch in plan.patches(self._history)
                if isinstance(patch, Path) or not self._history.contains(commit, patch)
            ]
            source = commit if plan.names_commit else self._history.tree(commit)
            key = fingerprint(plan.key, source, _identities(patches))
            self._targets[commit] = plan.target(self._project, commit, key, patches)
        return self._targets[commit]

    def _plan(self, eras: tuple[int, ...]) -> Plan:
        if eras not in self._plans:
            self._plans[eras] = Plan(self._recipe, eras, self._given)
        return self._plans[eras]

    def _matches(self, when: WhenSpec, commit: str) -> bool:
        history = self._history
        if when.has and not history.has(commit, when.has):
            return False
        if when.missing and history.has(commit, when.missing):
            return False
        if when.before and history.contains(commit, self._revisions[when.before]):
            return False
        if when.after and not history.contains(commit, self._revisions[when.after]):
            return False
        return all(
            re.search(pattern, history.text(commit, file) or "", re.MULTILINE)
            for file, pattern in when.contains.items()
        )


def _identities(patches: Sequence[Path | str]) -> list[str]:
    return [digests([patch])[0] if isinstance(patch, Path) else patch for patch in patches]
