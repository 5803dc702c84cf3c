"""Load a recipe, and apply the command line's flags to it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bisector.errors import InputError
from bisector.masking import revealed, sealed_command, sealed_variable
from bisector.recipe.absent_gpus import shipped_gpu_files
from bisector.recipe.document import Document
from bisector.recipe.extends import find_recipe, read_recipe
from bisector.recipe.fields import suggest, validate
from bisector.recipe.lists import read_lists
from bisector.recipe.named import variables_in
from bisector.recipe.probe import Probe, load_probe, probe_from, typed_probe
from bisector.recipe.schema import RecipeSpec
from bisector.shipped_files import shipped_recipes
from bisector.suites.lists import Lists
from bisector.suites.selection import Selection

_URL = re.compile(r"[A-Za-z][\w+.-]*://|[\w.-]+@[\w.-]+:|[\w.-]+:(?!\\)[^/]")
_DEFAULT_SANITY = "vector-add"


@dataclass(frozen=True)
class Overrides:
    """What the flags of the same names change in a recipe."""

    good: str | None = None
    bad: str | None = None
    repo: str | None = None
    probe: str | None = None
    run: str | None = None
    timeout: str | None = None
    good_if: str | None = None
    bad_if: str | None = None
    skip_if: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    directory: Path | None = None
    """Where the flags were typed; by default the current directory."""
    pins: Mapping[str, str] = field(default_factory=dict)
    """For projects of the stack: `REV`, or `GOOD..BAD`."""
    toolchain: str | None = None
    test: str | None = None
    whole_suite: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)
    """More of the probe's keys, such as `options`, `global`, `ulps` and `compile-for`."""
    must_print: str | None = None

    def __post_init__(self) -> None:
        """Take the secrets out, so that nothing which is made from the flags can hold them."""
        variables = {name: sealed_variable(name, value) for name, value in self.variables.items()}
        object.__setattr__(self, "variables", variables)
        object.__setattr__(self, "run", self.run and sealed_command(self.run))

    @property
    def probe_keys(self) -> dict[str, str]:
        """Give the probe's settings that flags replace, under their keys in a probe file."""
        keys = {"timeout": self.timeout, "good-if": self.good_if, "bad-if": self.bad_if}
        keys |= {"skip-if": self.skip_if, "must-print": self.must_print, **self.settings}
        return {key: value for key, value in keys.items() if value is not None}

    def over(self, earlier: "Overrides") -> "Overrides":
        """Lay these flags over those of an earlier command. Paths stay as they were typed."""
        typed = {name: value for name, value in vars(self).items() if value}
        typed["variables"] = {**earlier.variables, **self.variables}
        typed["settings"] = {**earlier.settings, **self.settings}
        typed["pins"] = {**earlier.pins, **self.pins}
        for name in ("repo", "probe"):
            if name in typed and os.path.exists(path := os.path.expanduser(typed[name])):
                typed[name] = os.path.realpath(path)
        if self.run and self.run != earlier.run:
            typed["directory"] = self.directory or Path.cwd()
            # A relative --repo of the earlier command starts where that one was typed.
            if earlier.repo and earlier.directory and (earlier.directory / earlier.repo).is_dir():
                typed.setdefault("repo", str(earlier.directory / earlier.repo))
        return replace(earlier, **typed)

    def without_probe_flags(self) -> "Overrides":
        """Keep only the flags that hold for any probe."""
        return Overrides(
            good=self.good,
            bad=self.bad,
            repo=self.repo,
            variables=self.variables,
            directory=self.directory,
            pins=self.pins,
            toolchain=self.toolchain,
        )


@dataclass(frozen=True)
class Recipe:
    """A valid recipe, with the one probe that is chosen to test each commit."""

    path: Path
    spec: RecipeSpec
    document: Document
    overrides: Overrides
    probe: Probe
    named_sanity: Probe | None = None
    """The probe that `sanity` names. The default one is loaded only when it is needed."""

    @property
    def name(self) -> str:
        return self.spec.name or self.path.stem

    @property
    def typed_name(self) -> str:
        """Give what names it on a command line: a shipped recipe's name, or else its path."""
        is_shipped = shipped_recipes().get(self.path.stem) == self.path
        return self.path.stem if is_shipped else str(self.path)

    @property
    def directory(self) -> Path:
        return self.path.parent

    @property
    def variables(self) -> dict[str, str]:
        """Give the variables that every step and probe gets, and that `env` values may name."""
        probe = ("probes", self.probe.name)
        home = self.document.home(*probe) if probe in self.document.lines else self.directory
        for_a_gpu = self.probe.plan["absent gpu"]["vars"] if "absent gpu" in self.probe.plan else {}
        defaults = {name: for_a_gpu.get(name, value) for name, value in self.spec.vars.items()}
        return {**defaults, **self.overrides.variables, "RECIPE_DIR": str(home)}

    @property
    def trees(self) -> set[str]:
        """Say which of `SOURCE_DIR` and `BUILD_DIR` the probe or the sanity probe names.

        Builds keep only those, and probes get only those.
        """
        texts = list(self.spec.driver.env.values())
        for probe in filter(None, (self.probe, self.named_sanity)):
            texts += [probe.spec.command or probe.spec.cts or "", *probe.spec.env.values()]
        return variables_in(texts) & {"SOURCE_DIR", "BUILD_DIR"}

    @property
    def limits_key(self) -> dict[str, object]:
        """Give the limits that the recipe sets and that affect what counts as a failure."""
        return self.spec.limits.model_dump(exclude_unset=True, include={"first_timeout", "memory"})

    @property
    def origin(self) -> Path | str:
        """Give the repository, as a local path or a URL."""
        text, where = self.setting("repo")
        if text is None:
            raise InputError(f"{where}: no repository; add `source.repo`, or pass --repo")
        typed = self.overrides.directory or Path.cwd()
        base = typed if self.overrides.repo else self.document.home("source", "repo")
        path = base / os.path.expanduser(text)
        if os.path.isdir(path):
            return path.resolve()
        if text.startswith("-") or not _URL.match(text):
            raise InputError(f"{where}: there is no directory {path}; name a git clone or a URL")
        return text

    def require_secrets(self) -> None:
        """Ask for the secrets of stored flags. Builds and runs cannot be found without them."""
        for text in (*self.overrides.variables.values(), self.overrides.run or ""):
            revealed(text)

    def with_probe(self, name: str) -> "Recipe":
        """Give the same recipe with another probe chosen."""
        overrides = replace(self.overrides, probe=name, run=None)
        probe = _choose_probe(self.spec, self.document, overrides)
        return _checked(replace(self, overrides=overrides, probe=probe))

    def with_regression(self, name: str) -> "Recipe":
        """Give the same recipe, with a known regression's probe and ends where no flag has any."""
        known, given = self.spec.regressions, self.overrides
        if name not in known:
            cure = suggest(name, list(known)) if known else "it lists none"
            raise InputError(f"--regression: {self.document.name} has no {name!r}; {cure}")
        chosen = known[name]
        overrides = replace(given, good=given.good or chosen.good, bad=given.bad or chosen.bad)
        recipe = replace(self, overrides=overrides)
        return recipe if given.probe or given.run else recipe.with_probe(chosen.probe)

    def with_test(self, test: str, *, whole_suite: bool = False) -> "Recipe":
        """Give the same recipe, with only this test of its suite counting."""
        overrides = replace(self.overrides, test=test, whole_suite=whole_suite)
        selection = replace(self.probe.selection, test=test, whole_suite=whole_suite)
        return replace(self, overrides=overrides, probe=self.probe.selecting(selection))

    def with_patterns(self, patterns: Mapping[str, str]) -> "Recipe":
        """Give the same recipe, as if `--bad-if` and `--must-print` had been given."""
        given = self.overrides
        overrides = replace(
            given, bad_if=patterns.get("bad-if"), must_print=patterns.get("must-print")
        )
        probe = _choose_probe(self.spec, self.document, overrides)
        return replace(self, overrides=overrides, probe=probe)

    def with_probe_file(self, path: Path) -> "Recipe":
        """Give the same recipe with this probe, and without the flags that were for its own."""
        return replace(self, overrides=self.overrides.without_probe_flags()).with_probe(str(path))

    def with_sanity_probe(self) -> "Recipe | None":
        """Give the same recipe with its sanity probe, which no flag changes.

        Gives None if there is no sanity probe, or if it is the chosen probe itself.
        """
        sanity, driver = self.named_sanity, self.spec.driver
        has_a_device = (driver.library or driver.icd) and not self.probe.spec.compile_only
        if self.spec.sanity is None and has_a_device:
            sanity = _sanity_probe(_DEFAULT_SANITY, self.spec, self.document)
        if sanity is None or replace(sanity, name=self.probe.name) == self.probe:
            return None
        name = self.spec.sanity or _DEFAULT_SANITY
        if name not in self.spec.probes and (file := self.document.home("sanity") / name).exists():
            name = str(file)
        overrides = replace(self.overrides.without_probe_flags(), probe=name)
        return replace(self, overrides=overrides, probe=sanity)

    def setting(self, key: str) -> tuple[str | None, str]:
        """Give the value of a key of `source`, or of the flag that replaces it, and where it is."""
        if (flag := getattr(self.overrides, key, None)) is not None:
            return flag.strip(), f"--{key}"
        return getattr(self.spec.source, key), self.document.where("source", key)


def load_recipe(name: str | Path, overrides: Overrides | None = None) -> Recipe:
    """Load a recipe from a path, or a shipped recipe by its name.

    Raises InputError with the file, the line and a cure.
    """
    overrides = overrides or Overrides()
    path = find_recipe(str(name), Path(), "RECIPE")
    document = read_recipe(path.resolve() if path.is_symlink() else path)
    spec = validate(RecipeSpec, document)
    path = path.resolve()
    for variable in overrides.variables:
        if variable not in spec.vars:
            cure = suggest(variable, list(spec.vars)) if spec.vars else "add it under `vars`"
            raise InputError(f"--set: {document.name} has no variable {variable}; {cure}")
    probe = _choose_probe(spec, document, overrides)
    sanity = None
    if spec.sanity is not None and spec.sanity != "none":
        sanity = _sanity_probe(spec.sanity, spec, document)
    recipe = Recipe(path, spec, document, overrides, probe, sanity)
    if spec.source.releases and overrides.repo:
        raise InputError(f"--repo: {document.name} lists releases, and takes no repository")
    return _checked(recipe)


def _checked(recipe: Recipe) -> Recipe:
    """Give the recipe back, or raise InputError if its driver is missing or outside $PREFIX."""
    spec, document = recipe.spec, recipe.document
    for probe in filter(None, (recipe.probe, recipe.named_sanity)):
        if probe.needs_driver and not (spec.driver.library or spec.driver.icd):
            document.fail(
                ("driver",),
                f"the probe {probe.name} needs a driver; add `driver.library`, the path of "
                "the OpenCL library under $PREFIX",
            )
    library = Path((spec.driver.library or "").removeprefix("$PREFIX/"))
    if library.is_absolute() or ".." in library.parts:
        document.fail(("driver", "library"), "give the library's path relative to $PREFIX")
    return recipe


def _choose_probe(spec: RecipeSpec, document: Document, overrides: Overrides) -> Probe:
    """Give the probe that the flags ask for, with the tests of it that count."""
    probe = _named_probe(spec, document, overrides)
    if overrides.test and overrides.probe is None and overrides.run is None:
        probes = (_named_probe(spec, document, replace(overrides, probe=n)) for n in spec.probes)
        probe = next((each for each in probes if each.is_suite), probe)
    lists = read_lists(spec.hunt, document) if probe.is_suite else Lists()
    return probe.selecting(Selection(lists, overrides.test, overrides.whole_suite))


def _sanity_probe(name: str, spec: RecipeSpec, document: Document) -> Probe:
    """Give one of the recipe's probes, a shipped probe, or a probe file beside the recipe."""
    if name in spec.probes:
        return _choose_probe(spec, document, Overrides(probe=name))
    home, where = document.home("sanity"), document.where("sanity")
    return load_probe(name, others=[*spec.probes, "none"], base=home, where=where)


def _named_probe(spec: RecipeSpec, document: Document, overrides: Overrides) -> Probe:
    """Give the probe that --run or --probe asks for, or else the recipe's first."""
    keys = overrides.probe_keys
    if overrides.run is not None:
        if overrides.probe is not None:
            raise InputError("--run and --probe exclude each other; keep one")
        return typed_probe(overrides.run, keys, overrides.directory)
    name = overrides.probe or next(iter(spec.probes), None)
    if name is None:
        document.fail(("probes",), "no probe; add one under `probes`, or pass --run or --probe")
    gpu_files = _gpu_files(spec, document)
    if name not in spec.probes:
        others, base = list(spec.probes), overrides.directory
        return load_probe(name, keys, others=others, base=base, gpu_files=gpu_files)
    lines = {at[2:]: line for at, line in document.lines.items() if at[:2] == ("probes", name)}
    data = document.data["probes"][name]
    inline = replace(document, data={"use": data} if isinstance(data, str) else data, lines=lines)
    return probe_from(name, inline, document.home("probes", name), keys, gpu_files)


def _gpu_files(spec: RecipeSpec, document: Document) -> list[Path]:
    shipped, home = shipped_gpu_files(), document.home("driver", "absent-gpus")
    files = [shipped.get(name, home / name) for name in spec.driver.absent_gpus]
    for file in files:
        if not file.is_file():
            cure = f"name a file, or one of: {', '.join(shipped)}"
            document.fail(("driver", "absent-gpus"), f"there is no file {file}; {cure}")
    return files
