"""Write the command that goes on from two releases to the commit between them."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from bisector.history.versions import embedded_hash, upstream_version
from bisector.recipe import Overrides, Recipe
from bisector.recipe.known_drivers import built_from, home_of
from bisector.recipe.named import expand, variables_in
from bisector.recipe.schema import BuiltFromSpec
from bisector.result import Result
from bisector.workspace.command_line import command_line, from_anywhere, path_or_name
from bisector.workspace.options import Options

_KEYS_WITH_FLAGS = ("timeout", "good-if", "bad-if", "skip-if")


class Source(NamedTuple):
    """The recipe that builds two releases, and their revisions there."""

    recipe: str
    good: str
    bad: str


def source_of_releases(recipe: Recipe, good: str, bad: str) -> Source | None:
    source = built_from(recipe)
    if source is None:
        return None
    name = path_or_name(expand(source.recipe, recipe.variables), home_of(source, recipe))
    return Source(name, _tag(source, good, recipe), _tag(source, bad, recipe))


def next_command(recipe: Recipe, options: Options, result: Result) -> tuple[str | None, list[str]]:
    """Give the command if the recipe says what its releases are built from, and notes on it."""
    good, bad = result.edge("good"), result.edge("bad")
    if not (good and bad and result.status.names_commits) or result.project:
        return None, []
    source = source_of_releases(recipe, good.commit.hash, bad.commit.hash)
    if source is None:
        return None, []
    name, good_tag, bad_tag = source
    if good_tag == bad_tag:
        note = (
            f"Both releases are built from {good_tag}, so the change is in the packaging, in its "
            "patches or in a library that the package needs."
        )
        return None, [note]
    overrides, notes = _with_the_probe(recipe, name)
    # These flags were about this recipe's builds, and mean nothing to the other recipe.
    overrides = replace(overrides, variables={}, toolchain=None, pins={})
    options = Options(
        find="fix" if result.find == "fix" else "regression",
        host=options.host,
        any_failure=options.any_failure,
    )
    return command_line([name], replace(overrides, good=good_tag, bad=bad_tag), options), notes


def _tag(source: BuiltFromSpec, version: str, recipe: Recipe) -> str:
    """Map a version to a revision. One that was built from a commit between tags has its hash."""
    if tag := source.tags.get(version) or embedded_hash(version):
        return tag
    names = {"VERSION": version, "UPSTREAM": upstream_version(version)}
    return expand(expand(source.tag, recipe.variables), names)


def _with_the_probe(recipe: Recipe, other: str) -> tuple[Overrides, list[str]]:
    """Give the flags that hand this recipe's probe to another recipe, and notes on them."""
    overrides, name = from_anywhere(recipe), recipe.probe.name
    if overrides.run is not None:
        return replace(overrides, run=_with_variables(overrides.run, recipe.variables)), []
    if overrides.probe is not None and overrides.probe not in recipe.spec.probes:
        return overrides, []
    written = recipe.document.data["probes"][name]
    keys = {"use": written} if isinstance(written, str) else dict(written)
    untyped = [key for key in _KEYS_WITH_FLAGS if key in keys and key not in overrides.probe_keys]
    settings = {key: str(keys[key]) for key in untyped} | dict(overrides.settings)
    rest = keys.keys() - {"about", *_KEYS_WITH_FLAGS}
    if rest == {"command"}:
        run = _with_variables(keys["command"], recipe.variables)
        overrides = replace(overrides, probe=None, run=run, directory=recipe.probe.directory)
    elif rest in ({"use"}, {"kernel"}):
        file = path_or_name(keys[rest.pop()], recipe.document.home("probes", name))
        overrides = replace(overrides, probe=file)
    else:
        note = f"The next command needs the probe {name} in {other} too, or in a probe file."
        return replace(overrides, probe=name), [note]
    return replace(overrides, settings=settings), []


def _with_variables(command: str, variables: Mapping[str, str]) -> str:
    """Put the variables that the command names before it, since the other recipe lacks them."""
    names = sorted(variables_in([command]) & variables.keys())
    return "".join(f"{name}={shlex.quote(variables[name])}; " for name in names) + command
