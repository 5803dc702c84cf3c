"""Write `Overrides` and `Options` as the command line that gives them.

Every command that the product prints comes from here, so that none leaves a flag out. A caller
says what it wants changed or dropped, and all else is kept.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path

from bisector.masking import STAND_IN, without_credentials
from bisector.recipe import Overrides, Recipe
from bisector.workspace.options import Options


def command_line(
    arguments: Sequence[str], overrides: Overrides, options: Options | None = None
) -> str:
    """Give the shell command. `arguments` are the words before the flags, such as the recipe."""
    command = " ".join(map(_quoted, ["bisect-driver", *arguments, *flag_words(overrides, options)]))
    if overrides.run is not None and overrides.directory:  # A command runs where it was typed.
        return f"cd {shlex.quote(str(overrides.directory))} && {command}"
    return command


def _quoted(word: str) -> str:
    """Quote a word for the shell. A secret in it is left for the shell to fill in."""
    text, *rest = STAND_IN.split(word)
    quoted = shlex.quote(text) if text or not rest else ""
    for name, text in zip(rest[::2], rest[1::2], strict=True):
        quoted += f'"${name}"' + (shlex.quote(text) if text else "")
    return quoted


def flag_words(overrides: Overrides, options: Options | None = None) -> list[str]:
    """Give a flag for each field that does not have its default. URLs lose their passwords."""
    words: list[str] = []
    for given in (overrides, options or Options()):
        defaults = type(given)()
        for field in fields(given):
            value = getattr(given, field.name)
            if value != getattr(defaults, field.name):
                words += _words(field.name, value)
    return [without_credentials(word) for word in words]


def from_anywhere(recipe: Recipe) -> Overrides:
    """Give the recipe's flags with absolute paths, so that they work in any directory."""
    overrides = recipe.overrides
    typed_in = (overrides.directory or Path.cwd()).absolute()
    probe = overrides.probe
    if probe is not None and probe not in recipe.spec.probes:
        probe = path_or_name(probe, typed_in)
    repo = str(recipe.origin) if overrides.repo else None
    return replace(overrides, repo=repo, probe=probe, directory=typed_in)


def path_or_name(name: str, base: Path) -> str:
    """Give the absolute path if this names a file. Otherwise it is the name of a shipped one."""
    path = base / Path(name).expanduser()
    is_a_file = path.is_file() or (path / "probe.yaml").is_file()
    return str(path.resolve()) if is_a_file else name


def _words(name: str, value: object) -> list[str]:
    flag = name.replace("_", "-")
    match name, value:
        case "directory", _:
            return []
        case "variables", Mapping() as variables:
            pairs = [("set", f"{key}={text}") for key, text in variables.items()]
        case "pins", Mapping() as pins:
            pairs = [("pin", f"{project}={revision}") for project, revision in pins.items()]
        case "settings", Mapping() as settings:
            pairs = list(settings.items())
        case _, bool():
            return [f"--{flag}" if value else f"--no-{flag}"]
        case _, list() | tuple() as texts:
            pairs = [(flag, text) for text in texts]
        case _:
            pairs = [(flag, str(value))]
    return [word for key, text in pairs for word in (f"--{key}", text)]
