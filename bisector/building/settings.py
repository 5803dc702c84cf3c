"""The recipe's `build` section, with the eras that cover a commit laid over it."""

import os
import shlex
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from bisector.building.eras import EraMatch
from bisector.building.machine import inherited_variables
from bisector.history import Releases, Repository
from bisector.recipe import Recipe
from bisector.recipe.document import Location
from bisector.recipe.named import expand, files_in, files_matched, listed_files, variables_in
from bisector.recipe.schema import BuildSpec

_SET_FOR_EVERY_BUILD = {
    "SOURCE_DIR", "BUILD_DIR", "PREFIX", "JOBS", "COMMIT", "VERSION", "PWD", "OLDPWD", "PATH",
}  # fmt: skip
_MERGED_BY_VARIABLE = ("env", "tools", "bounds", "vars")
_LARGEST_SCRIPT = 1 << 16
"""A larger file is taken to be a program, and is not searched for the names of variables."""


class BuildSettings:
    """The steps, variables, files and patches under one combination of eras."""

    def __init__(self, recipe: Recipe, eras: EraMatch, places: Mapping[str, str]) -> None:
        """`places` has `$PREFIX`, `$JOBS` and the like."""
        self.recipe = recipe
        self._locations: dict[str, Location] = {}
        build = recipe.spec.build
        fields: dict[str, Any] = {
            "env": build.env,
            "tools": build.tools,
            "bounds": build.bounds,
            "vars": {},
        }
        for number in eras.numbers:
            era = build.eras[number]
            for name in era.model_fields_set - {"when"}:
                self._locations[name] = ("build", "eras", number, name.replace("_", "-"))
                value = getattr(era, name)
                fields[name] = fields[name] | value if name in _MERGED_BY_VARIABLE else value
        self.era_variables: dict[str, str] = {
            name: value
            for name, value in fields.pop("vars").items()
            if name not in recipe.overrides.variables
        }
        refusal = fields.pop("refuse", "")
        self.spec: BuildSpec = build.model_copy(update=fields)
        self._bounds = self.spec.bounds | dict(eras.captured)
        self.variables = {**recipe.variables, **self.era_variables, **places}
        self.variables["RECIPE_DIR"] = str(self.home("steps"))
        self.refusal = f"{self.where('refuse')}: {self.expand(refusal)}" if refusal else None
        """Why the recipe cannot build these commits, if it cannot."""
        self.work = Path(places["PREFIX"]).parent
        self.writable = [self._path("writable", path).resolve() for path in self.spec.writable]
        self.scratch = [p for p in self.writable if not recipe.directory.is_relative_to(p)]
        """Where builds keep files of their own, which are no part of any key."""

    def where(self, field: str, *inside: str | int) -> str:
        """Give the file and line of a field, in whichever era set it."""
        return self.recipe.document.where(*self._location(field), *inside)

    def env(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Give the recipe's variables for the steps. Their values may name those of `environ`."""
        known = {**environ, **self.variables}
        known = {name: value for name, value in known.items() if name not in self.spec.tools}
        return self.variables | {name: expand(text, known) for name, text in self.spec.env.items()}

    def expand(self, text: str, **more: str) -> str:
        return expand(text, {**os.environ, **self.env(os.environ), **self._bounds, **more})

    @cached_property
    def root(self) -> str:
        """The absolute path of the root that the user named. It is empty if they named none."""
        text = expand(self.spec.root, {**os.environ, **self.variables})
        if not text:
            return ""
        path = Path(text).expanduser() if self.root_was_typed else self._path("root", text)
        return str(path.resolve())

    @property
    def root_was_typed(self) -> bool:
        text = expand(self.spec.root, {**os.environ, **self.variables})
        return text in self.recipe.overrides.variables.values()

    @cached_property
    def wrapper(self) -> str:
        """The wrapper's shell text, after assignments of the recipe's variables that it names."""
        text = self.spec.wrapper
        if self.root or not expand(text, {**os.environ, **self.variables}).strip():
            return ""
        names = sorted(variables_in([text]) & self.variables.keys())
        return "".join(f"{name}={shlex.quote(self.variables[name])}; " for name in names) + text

    @property
    def shared(self) -> tuple[Path, ...]:
        """The directories that have to be visible in a root."""
        probe = self.recipe.probe
        folders = [self.work, probe.directory, self.home("steps")]
        return tuple(dict.fromkeys([*folders, *(file.parent for file in probe.files)]))

    def patches(self, history: Repository | Releases) -> list[Path | str]:
        """List the patch files, and the hashes of the commits to cherry-pick."""
        found: list[Path | str] = []
        for n, text in enumerate(self.spec.patches):
            path = self._path("patches", text)
            if path.is_file():
                found.append(path.resolve())
            elif path.suffix in (".patch", ".diff"):
                location = (*self._location("patches"), n)
                self.recipe.document.fail(location, f"there is no file {path}; correct the name")
            else:
                found.append(history.resolve(text, self.where("patches", n)))
        return found

    @cached_property
    def named_variables(self) -> set[str]:
        """The variables that the steps name, besides those that every build gets."""
        return variables_in(self._texts) - _SET_FOR_EVERY_BUILD

    @cached_property
    def inherited(self) -> dict[str, str]:
        return inherited_variables(self.named_variables)

    @cached_property
    def files(self) -> list[Path]:
        """What the steps read besides the source: `build.files`, and the files that they name."""
        try:
            listed = listed_files(self.spec.files, self.home("files"))
        except FileNotFoundError as error:
            problem = f"nothing matches {error}; correct or remove it"
            self.recipe.document.fail(self._location("files"), problem)
        values = {**os.environ, **self.env(os.environ)}
        named = [file for text in self._texts for file in files_in(text, values, None)]
        return listed + self._without_scratch(named)

    def files_for(self, commit: str) -> list[Path]:
        """Find the files that the steps name through `$VERSION` or `$COMMIT`."""
        variable = "VERSION" if self.recipe.spec.source.releases else "COMMIT"
        if variable not in variables_in(self._texts):
            return []
        values = {**os.environ, **self.env({**os.environ, variable: commit}), variable: commit}
        named = [file for text in self._texts for file in files_matched(text, values, commit)]
        return self._without_scratch(named)

    def _without_scratch(self, files: list[Path]) -> list[Path]:
        ignored = [self.work, *self.scratch]
        return [file for file in files if not any(map(file.resolve().is_relative_to, ignored))]

    @cached_property
    def names_commit(self) -> bool:
        """Whether the steps use `$COMMIT`, so that two commits with one tree may differ."""
        readable = [file for file in self.files if os.access(file, os.R_OK)]
        scripts = [file for file in readable if file.stat().st_size < _LARGEST_SCRIPT]
        in_scripts = any(b"COMMIT" in script.read_bytes() for script in scripts)
        return in_scripts or "COMMIT" in variables_in(self._texts)

    @property
    def _texts(self) -> list[str]:
        return [*self.spec.steps, *self.spec.env.values()]

    def _location(self, field: str) -> Location:
        return self._locations.get(field, ("build", field.replace("_", "-")))

    def home(self, field: str) -> Path:
        """Give the directory of the file that set a field."""
        return self.recipe.document.home(*self._location(field))

    def _path(self, field: str, text: str) -> Path:
        return self.home(field) / os.path.expanduser(self.expand(text))
