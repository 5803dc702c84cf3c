"""How one commit is built: the recipe's `build`, with the eras that match laid over it."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bisector.building.requirements import tool_of, unmet
from bisector.building.toolchain import inherited_variables, toolchain
from bisector.history import History
from bisector.recipe import Recipe
from bisector.recipe.document import Location
from bisector.recipe.named import digests, expand, files_in, listed_files, variables_in
from bisector.recipe.schema import BuildSpec, WhenSpec
from bisector.text import fingerprint

_OURS = {"SOURCE_DIR", "BUILD_DIR", "PREFIX", "JOBS", "COMMIT", "VERSION", "PWD", "OLDPWD", "PATH"}


class Plan:
    """The steps, variables, tools and patches under one combination of eras."""

    def __init__(self, recipe: Recipe, eras: Sequence[int], given: Mapping[str, str]) -> None:
        """`given` has `$PREFIX` and the like."""
        self._recipe, self.eras = recipe, tuple(eras)
        self._at: dict[str, Location] = {}
        fields: dict[str, Any] = {"env": dict(recipe.spec.build.env)}
        for number in eras:
            era = recipe.spec.build.eras[number]
            for name in era.model_fields_set - {"when"}:
                self._at[name] = ("build", "eras", number, name)
                fields[name] = fields["env"] | era.env if name == "env" else getattr(era, name)
        self.spec: BuildSpec = recipe.spec.build.model_copy(update=fields)
        self.env = {**recipe.variables, **given, "RECIPE_DIR": str(self._home("steps"))}
        self.env |= {name: self._expand(value) for name, value in self.spec.env.items()}
        self.writable = [self._path("writable", path).resolve() for path in self.spec.writable]
        self.scratch = [p for p in self.writable if not recipe.directory.is_relative_to(p)]
        """Where builds keep files of their own, which are no part of any key."""

    def _location(self, field: str) -> Location:
        return self._at.get(field, ("build", field))

    def _home(self, field: str) -> Path:
        return self._recipe.document.home(*self._location(field))

    def _expand(self, text: str) -> str:
        return expand(text, {**os.environ, **self.env})

    def _path(self, field: str, text: str) -> Path:
        return self._home(field) / os.path.expanduser(self._expand(text))

    def problems(self) -> Iterator[tuple[str, str]]:
        """Each tool that is missing or has the wrong version, and the message about it."""
        for n, entry in enumerate(map(self._expand, self.spec.requires)):
            if problem := unmet(entry, self.env.get("PATH")):
                where = self._recipe.document.where(*self._location("requires"), n)
                yield tool_of(entry), f"{where}: {problem}"

    def patches(self, history: History) -> list[Path | str]:
        """Patch files, and the hashes of commits to cherry-pick."""
        found: list[Path | str] = []
        for n, text in enumerate(self.spec.patches):
            location, path = (*self._location("patches"), n), self._path("patches", text)
            if not path.is_file() and path.suffix in (".patch", ".diff"):
                self._recipe.document.fail(location, f"there is no file {path}; correct the name")
            where = self._recipe.document.where(*location)
            found.append(path if path.is_file() else history.resolve(text, where))
        return found

    @cached_property
    def _texts(self) -> list[str]:
        return [*self.spec.steps, *self.spec.env.values()]

    @cached_property
    def _files(self) -> list[Path]:
        try:
            listed = listed_files(self.spec.files, self._home("files"))
        except FileNotFoundError as error:
            problem = f"nothing matches {error}; correct or remove it"
            self._recipe.document.fail(self._location("files"), problem)
        ignored = [Path(self.env["PREFIX"]).parent, *self.scratch]
        return listed + [
            file
            for text in self._texts
            for file in files_in(text, {**os.environ, **self.env}, None)
            if not any(file.resolve().is_relative_to(place) for place in ignored)
        ]

    @cached_property
    def names_commit(self) -> bool:
        """Then two commits with one tree may still build differently."""
        scripts = [f for f in self._files if f.stat().st_size < 1 << 16 and os.access(f, os.R_OK)]
        in_scripts = any(b"COMMIT" in script.read_bytes() for script in scripts)
        return in_scripts or "COMMIT" in variables_in(self._texts)

    @cached_property
    def key(self) -> str:
        """All of a build's key but its source and patches."""
        named = variables_in(self._texts) - _OURS
        own = named | {"PREFIX", *self._recipe.spec.vars}
        tools = [tool_of(self._expand(entry)) for entry in self.spec.requires]
        return fingerprint(
            self.spec.steps,
            self.spec.env,
            {name: value for name, value in self.env.items() if name in own},
            inherited_variables(named),
            digests(self._files),
            toolchain(tools, {**os.environ, **self.env}),
        )


@dataclass(frozen=True)
class Target:
    """What gets built."""

    commit: str
    plan: Plan
    patches: Sequence[Path | str]
    key: str
    variables: Mapping[str, str]
    """Name the commit or the release to the steps."""


class Plans:
    """Chooses the plan for each commit."""

    def __init__(self, recipe: Recipe, history: History, given: Mapping[str, str]) -> None:
        self._recipe, self._history, self._given = recipe, history, given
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

    def target(self, commit: str) -> Target:
        if commit not in self._targets:
            eras = enumerate(self._recipe.spec.build.eras)
            plan = self._plan(tuple(n for n, era in eras if self._matches(era.when, commit)))
            patches = [
                patch
                for patch in plan.patches(self._history)
                if isinstance(patch, Path) or not self._history.contains(commit, patch)
            ]
            source = commit if plan.names_commit else self._history.tree(commit)
            key = fingerprint(plan.key, source, _identities(patches))
            name = "VERSION" if self._recipe.spec.source.releases else "COMMIT"
            self._targets[commit] = Target(commit, plan, patches, key, {name: commit})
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
