"""Decide how each commit of one project is built: its eras, its toolchain and its patches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bisector.building.build_plan import BuildPlan
from bisector.building.candidates import fitting_toolchains, named_toolchain
from bisector.building.eras import EraMatch, Eras
from bisector.building.settings import BuildSettings
from bisector.errors import InputError
from bisector.history import Releases, Repository
from bisector.recipe import Recipe
from bisector.recipe.named import digests, expand
from bisector.text import fingerprint, short
from bisector.toolchains.choice import Toolchain, best, for_range, timely
from bisector.toolchains.provisioner import Provisioner


@dataclass(frozen=True)
class ToolchainRule:
    """How a project's commits get their toolchains."""

    preferred: tuple[str, ...] = ()
    """A commit gets the first of these names that fits it."""
    forced: Toolchain | None = None
    """Every commit gets this one, whether it fits or not."""
    supplied: bool = False
    """The forced one is another project of the stack, and so it is a suspect of its own."""


class BuildPlanner:
    """Plans the builds of one project, and remembers what it has worked out."""

    def __init__(
        self,
        recipe: Recipe,
        history: Repository | Releases,
        places: Mapping[str, str],
        provisioner: Provisioner,
    ) -> None:
        self._recipe = recipe
        self._history = history
        self._places = places
        self._provisioner = provisioner
        self.eras = Eras(recipe, history)
        self.base = BuildSettings(recipe, EraMatch(), places)
        """The settings with no era laid over them."""
        self._settings = {EraMatch(): self.base}
        self._matches: dict[str, EraMatch] = {}
        self._fitting: dict[BuildSettings, list[Toolchain]] = {}
        self._plans: dict[tuple[BuildSettings, Toolchain], BuildPlan] = {}

    def settings(self, commit: str) -> BuildSettings:
        if commit not in self._matches:
            self._matches[commit] = self.eras.match(commit)
        match = self._matches[commit]
        if match not in self._settings:
            self._settings[match] = BuildSettings(self._recipe, match, self._places)
        return self._settings[match]

    def fitting(self, commit: str) -> list[Toolchain]:
        """List the toolchains that are within the commit's bounds."""
        settings = self.settings(commit)
        if settings not in self._fitting:
            self._fitting[settings] = [] if settings.refusal else fitting_toolchains(settings)
        return self._fitting[settings]

    def options(self, commit: str) -> list[Toolchain]:
        """List the toolchains that suit the commit, or the one that was asked for."""
        fitting = self.fitting(commit)
        if asked := self._recipe.overrides.toolchain:
            return [toolchain for toolchain in fitting if toolchain.name == asked]
        return timely(fitting, self._history.day(commit)) if len(fitting) > 1 else fitting

    def has_a_choice(self, commit: str) -> bool:
        return len(self.fitting(commit)) > 1

    def survey(self, older: str, newer: str, preferred: Sequence[str]) -> ToolchainRule:
        """Choose the fewest toolchains that build both commits and those between them."""
        if not self.has_a_choice(older) and not self.has_a_choice(newer):
            return ToolchainRule(tuple(preferred))
        commits = [older] if older == newer else self.eras.landmarks(older, newer)
        chosen = for_range([self.options(commit) for commit in commits], preferred)
        return ToolchainRule(tuple(dict.fromkeys([*chosen, *preferred])))

    def toolchain(self, commit: str, rule: ToolchainRule) -> Toolchain:
        """Choose the commit's toolchain. If none fits, this is the machine's, for its errors."""
        if rule.forced:
            return rule.forced
        options = self.options(commit)
        return best(options, rule.preferred) if options else named_toolchain(self.settings(commit))

    def plan(self, commit: str, rule: ToolchainRule, era_of: str | None = None) -> BuildPlan:
        settings, toolchain = self.settings(era_of or commit), self.toolchain(commit, rule)
        if self._recipe.spec.source.releases:
            packages = tuple(expand(text, {"VERSION": commit}) for text in toolchain.conda)
            toolchain = replace(toolchain, conda=packages)
        if (settings, toolchain) not in self._plans:
            self._plans[settings, toolchain] = BuildPlan(settings, toolchain, self._provisioner)
        return self._plans[settings, toolchain]

    def refusal(self, commit: str) -> str | None:
        """Say why the recipe or `--toolchain` rules this commit out, if one does."""
        settings, asked = self.settings(commit), self._recipe.overrides.toolchain
        if settings.refusal:
            return f"{settings.refusal} (at {short(commit)})"
        if asked and not self.options(commit):
            names = ", ".join(toolchain.name for toolchain in self.fitting(commit)) or "none"
            return f"--toolchain: {asked} does not fit {short(commit)}; these do: {names}"
        return None

    def require_tools(self, commit: str, rule: ToolchainRule, *, fetch: bool) -> None:
        """Raise InputError if a tool is lacking. Only with `fetch` is one fetched to be checked."""
        plan = self.plan(commit, rule)
        if rule.forced or (plan.requests and not fetch):
            return
        if problems := plan.problems():
            raise InputError("\n".join(problem.message for problem in problems))

    def patches(self, commit: str, plan: BuildPlan) -> list[Path | str]:
        """List the recipe's patches for the commit, without the commits that it has already."""
        return [
            patch
            for patch in plan.settings.patches(self._history)
            if isinstance(patch, Path) or not self._history.contains(commit, patch)
        ]

    def key(self, commit: str, plan: BuildPlan) -> str:
        """Identify the build. Two commits with one tree share it."""
        source = commit if plan.settings.names_commit else self._history.tree(commit)
        patches = [
            digests([p])[0] if isinstance(p, Path) else p for p in self.patches(commit, plan)
        ]
        parts = [plan.key, source, patches]
        if files := plan.settings.files_for(commit):
            parts.append(digests(files))
        return fingerprint(*parts)
