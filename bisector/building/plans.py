"""How one commit is built: the recipe's `build`, with the eras that match laid over it."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from bisector.building.requirements import split, tool_of, unmet, variants
from bisector.building.target import Target
from bisector.building.toolchain import inherited_variables, toolchain
from bisector.history import Releases, Repository
from bisector.process import System
from bisector.recipe import Recipe
from bisector.recipe.document import Location
from bisector.recipe.named import digests, expand, files_in, listed_files, variables_in
from bisector.recipe.schema import BuildSpec
from bisector.text import fingerprint

_OURS = {"SOURCE_DIR", "BUILD_DIR", "PREFIX", "JOBS", "COMMIT", "VERSION", "PWD", "OLDPWD", "PATH"}


class Plan:
    """The steps, variables, tools and patches under one combination of eras."""

    def __init__(self, recipe: Recipe, eras: Sequence[int], given: Mapping[str, str]) -> None:
        """`given` has `$PREFIX` and the like."""
        self._recipe, self.eras = recipe, tuple(eras)
        self._at: dict[str, Location] = {}
        fields: dict[str, Any] = {"env": recipe.spec.build.env, "tools": recipe.spec.build.tools}
        for number in eras:
            era = recipe.spec.build.eras[number]
            for name in era.model_fields_set - {"when"}:
                self._at[name] = ("build", "eras", number, name)
                value = getattr(era, name)
                fields[name] = fields[name] | value if name in ("env", "tools") else value
        self.spec: BuildSpec = recipe.spec.build.model_copy(update=fields)
        self.env = {**recipe.variables, **given, "RECIPE_DIR": str(self._home("steps"))}
        self.system = System()
        self.system = self._system()
        known = {**self.system.environ, **self.env}
        known = {name: value for name, value in known.items() if name not in self.spec.tools}
        self.env |= {name: expand(value, known) for name, value in self.spec.env.items()}
        self.writable = [self._path("writable", path).resolve() for path in self.spec.writable]
        self.scratch = [p for p in self.writable if not recipe.directory.is_relative_to(p)]
        """Where builds keep files of their own, which are no part of any key."""

    def _location(self, field: str) -> Location:
        return self._at.get(field, ("build", field))

    def _home(self, field: str) -> Path:
        return self._recipe.document.home(*self._location(field))

    def _expand(self, text: str) -> str:
        return expand(text, {**self.system.environ, **self.env})

    def _path(self, field: str, text: str) -> Path:
        return self._home(field) / os.path.expanduser(self._expand(text))

    def _system(self) -> System:
        root, wrapper = self._expand(self.spec.root), self.spec.wrapper
        if not root and not self._expand(wrapper).strip():
            return System()
        recipe = self._recipe
        shared = [Path(self.env["PREFIX"]).parent, recipe.probe.directory, self._home("steps")]
        shared += [file.parent for file in recipe.probe.files]
        if not root:
            named = {name: self.env[name] for name in variables_in([wrapper]) if name in self.env}
            given = "".join(f"{k}={shlex.quote(value)}; " for k, value in sorted(named.items()))
            return System(wrapper=given + wrapper, shared=(shared[0],))
        typed = root in recipe.overrides.variables.values()
        path = Path(root).expanduser() if typed else self._path("root", root)
        return System(path.resolve(), shared=tuple(dict.fromkeys(shared)))

    @cached_property
    def tools(self) -> dict[str, str]:
        """For each variable of `tools`: the user's choice, or else the newest that will do."""
        chosen, search = {}, self.env.get("PATH")
        for name, entry in self.spec.tools.items():
            tool, bounds = split(self._expand(entry))
            found = [self.env[name]] if self.env.get(name) else variants(tool, self.system, search)
            fitting = [each for each in found if not unmet(each + bounds, self.system, search)]
            chosen[name] = [*fitting, *found, tool][0]
        return chosen

    def problems(self) -> Iterator[tuple[str, str]]:
        """Each tool that is missing or has the wrong version, and the message about it."""
        where, system = self._recipe.document.where, self.system
        if system.problem:
            key = "root" if system.root else "wrapper"
            yield "", f"{where(*self._location(key))}: {system.problem}"
            return
        entries: dict[tuple[str, str | int], str] = {}
        entries |= {("requires", n): self._expand(e) for n, e in enumerate(self.spec.requires)}
        entries |= {("tools", k): self.tools[k] + split(e)[1] for k, e in self.spec.tools.items()}
        for (field, at), entry in entries.items():
            if problem := unmet(entry, system, self.env.get("PATH")):
                inside = f" in {system.root or 'the wrapper'}" * (not system.own)
                yield tool_of(entry), f"{where(*self._location(field), at)}: {problem}{inside}"

    def advice(self) -> list[str]:
        """How to get a system that meets the requirements, where the recipe knows."""
        if not (debian := self.spec.debian):
            return []
        variable = next(iter(variables_in([self.spec.root])), None)
        use = f"pass --set {variable}=DIR" if variable else "name it under `build.root`"
        install = shlex.join(["sudo", "apt-get", "install", *debian.packages])
        make = ["sudo", "mmdebstrap", "--variant=apt", f"--include={','.join(debian.packages)}"]
        make += ['--aptopt=Acquire::Check-Valid-Until "false"'] * bool(debian.mirror)
        make += [debian.suite, str(self.system.root or "DIR"), *filter(None, [debian.mirror])]
        if self.system.root:
            return ["This makes a suitable root:", f"  {shlex.join(make)}"]
        return [
            f"On {debian.suite}, this installs what is needed:",
            f"  {install}",
            f"Elsewhere, make a root with this, and {use}:",
            f"  {shlex.join(make)}",
        ]

    def patches(self, history: Repository | Releases) -> list[Path | str]:
        """Patch files, and the hashes of commits to cherry-pick."""
        found: list[Path | str] = []
        for n, text in enumerate(self.spec.patches):
            location, path = (*self._location("patches"), n), self._path("patches", text)
            if not path.is_file() and path.suffix in (".patch", ".diff"):
                self._recipe.document.fail(location, f"there is no file {path}; correct the name")
            where = self._recipe.document.where(*location)
            found.append(path.resolve() if path.is_file() else history.resolve(text, where))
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
    def _inherited(self) -> dict[str, str]:
        return inherited_variables(variables_in(self._texts) - _OURS)

    @cached_property
    def _required(self) -> list[str]:
        return [*(tool_of(self._expand(e)) for e in self.spec.requires), *self.tools.values()]

    @cached_property
    def key(self) -> str:
        """All of a build's key but its source and patches."""
        own = variables_in(self._texts) - _OURS | {"PREFIX", *self._recipe.spec.vars}
        return fingerprint(
            self.spec.steps,
            self.spec.env,
            {name: value for name, value in self.env.items() if name in own} | self.tools,
            self._inherited,
            digests(self._files),
            self.system.identity or toolchain(self._required, {**os.environ, **self.env}),
        )

    def target(self, project: str, commit: str, key: str, patches: list[Path | str]) -> Target:
        named = {"VERSION" if self._recipe.spec.source.releases else "COMMIT": commit}
        env = {name: expand(value, named | self.tools) for name, value in self.env.items()}
        return Target(
            project,
            commit,
            key,
            self.key,
            self.spec.steps,
            env | self.tools | named,
            patches,
            self.spec.timeout,
            self.writable,
            self.system,
            [*self._files, *(patch for patch in patches if isinstance(patch, Path))],
            self._inherited,
            self._required,
            self.tools,
        )
