"""Write the command that goes on from two releases to the commit between them."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from bisector.history.versions import embedded_hash, upstream_version
from bisector.recipe import Recipe
from bisector.recipe.named import expand, variables_in
from bisector.recipe.schema import BuiltFromSpec
from bisector.result import Result
from bisector.workspace.options import Options

_KEYS_WITH_FLAGS = ("timeout", "good-if", "bad-if", "skip-if")


def next_command(recipe: Recipe, options: Options, result: Result) -> tuple[str | None, list[str]]:
    """Give the command if the recipe says what its releases are built from, and notes on it."""
    source = _built_from(recipe)
    good, bad = result.edge("good"), result.edge("bad")
    if not (source and good and bad and result.status.names_commits) or result.project:
        return None, []
    good_tag, bad_tag = (_tag(source, step.commit.hash, recipe) for step in (good, bad))
    if good_tag == bad_tag:
        note = (
            f"Both releases are built from {good_tag}, so the change is in the packaging, in its "
            "patches or in a library that the package needs."
        )
        return None, [note]
    home = recipe.document.home("built-from")
    if recipe.overrides.variables.keys() & variables_in([source.recipe]):
        home = recipe.overrides.directory or Path.cwd()
    name = _path_or_name(expand(source.recipe, recipe.variables), home)
    words = ["bisect-driver", name, "--good", good_tag, "--bad", bad_tag]
    if result.find == "fix":
        words += ["--find", "fix"]
    probe, notes = _probe_flags(recipe, name)
    flags = probe | recipe.overrides.probe_keys
    if recipe.overrides.test:
        flags["test"] = recipe.overrides.test
    if options.host:
        flags["host"] = options.host
    for flag, value in flags.items():
        words += [f"--{flag}", value]
    if recipe.overrides.whole_suite:
        words.append("--whole-suite")
    if "run" in flags:  # A command runs where it is typed.
        return f"cd {shlex.quote(str(recipe.probe.directory))} && {shlex.join(words)}", notes
    return shlex.join(words), notes


def _built_from(recipe: Recipe) -> BuiltFromSpec | None:
    """Choose the first entry that names a recipe, and whose patterns match the variables."""
    variables = recipe.variables
    for source in recipe.spec.built_from if recipe.spec.source.releases else ():
        fits = all(
            re.fullmatch(pattern, variables.get(name, "")) for name, pattern in source.vars.items()
        )
        if fits and expand(source.recipe, variables):
            return source
    return None


def _tag(source: BuiltFromSpec, version: str, recipe: Recipe) -> str:
    """Map a version to a revision. One that was built from a commit between tags has its hash."""
    if tag := source.tags.get(version) or embedded_hash(version):
        return tag
    names = {"VERSION": version, "UPSTREAM": upstream_version(version)}
    return expand(expand(source.tag, recipe.variables), names)


def _probe_flags(recipe: Recipe, source_recipe: str) -> tuple[dict[str, str], list[str]]:
    """Give the flags that hand this recipe's probe to another recipe."""
    overrides, name = recipe.overrides, recipe.probe.name
    if overrides.run is not None:
        return {"run": _with_variables(overrides.run, recipe.variables)}, []
    if overrides.probe is not None and overrides.probe not in recipe.spec.probes:
        return {"probe": _path_or_name(overrides.probe, overrides.directory or Path.cwd())}, []
    written = recipe.document.data["probes"][name]
    keys = {"use": written} if isinstance(written, str) else dict(written)
    keys.pop("about", None)
    flags = {key: keys.pop(key) for key in _KEYS_WITH_FLAGS if key in keys}
    if keys.keys() == {"command"}:
        return {"run": _with_variables(keys["command"], recipe.variables), **flags}, []
    if keys.keys() in ({"use"}, {"kernel"}):
        (file,) = keys.values()
        home = recipe.document.home("probes", name)
        return {"probe": _path_or_name(file, home), **flags}, []
    note = f"The next command needs the probe {name} in {source_recipe} too, or in a probe file."
    return {"probe": name}, [note]


def _with_variables(command: str, variables: Mapping[str, str]) -> str:
    """Put the variables that the command names before it, since the other recipe lacks them."""
    names = sorted(variables_in([command]) & variables.keys())
    return "".join(f"{name}={shlex.quote(variables[name])}; " for name in names) + command


def _path_or_name(name: str, base: Path) -> str:
    """Give the absolute path if this names a file. Otherwise it is the name of a shipped one."""
    path = base / Path(name).expanduser()
    is_a_file = path.is_file() or (path / "probe.yaml").is_file()
    return str(path.resolve()) if is_a_file else name
