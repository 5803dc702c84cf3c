"""The flags that several commands share, and printing what a command returns."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar

import typer

import bisector
from bisector.errors import InputError
from bisector.model import Outcome, Result, Status
from bisector.report import describe_outcome, describe_result

T = TypeVar("T")


def _text(metavar: str, help: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help)


RecipeName = Annotated[str, typer.Argument(metavar="RECIPE", help="A path, or a shipped name.")]
AnyRecipe = Annotated[str | None, typer.Argument(metavar="[RECIPE]", help="A path or a name.")]
Revision = Annotated[str, typer.Argument(metavar="REV", help="The commit or the release.")]
Good = Annotated[str | None, _text("REV", "A commit that works.", "--good")]
Bad = Annotated[str | None, _text("REV", "A commit that shows the symptom.", "--bad")]
Repo = Annotated[str | None, _text("PATH|URL", "The repository. It is only read.", "--repo")]
ProbeName = Annotated[
    str | None,
    _text("NAME|FILE", "The recipe's or a shipped probe, a probe file or a .cl file.", "--probe"),
]
Run = Annotated[str | None, _text("COMMAND", "A command as the probe, run here.", "--run")]
Timeout = Annotated[str | None, _text("TIME", "When a run is a hang, such as 30s.", "--timeout")]
GoodIf = Annotated[str | None, _text("PATTERN", "Output that makes a run a pass.", "--good-if")]
BadIf = Annotated[str | None, _text("PATTERN", "Output that is the symptom.", "--bad-if")]
SkipIf = Annotated[str | None, _text("PATTERN", "Output that makes a run void.", "--skip-if")]
Set = Annotated[list[str] | None, _text("NAME=VALUE", "Change one of the recipe's vars.", "--set")]
Repeat = Annotated[int, _text("N", "Run the probe at least this often on a build.", "--repeat")]
Jobs = Annotated[int | None, _text("N", "The build's $JOBS; all cores by default.", "--jobs")]
WorkDir = Annotated[Path | None, _text("DIR", "Where all state is kept.", "--work-dir")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]


def variables(settings: list[str] | None) -> dict[str, str]:
    for setting in settings or ():
        if "=" not in setting:
            raise InputError(f"--set: {setting!r} has no `=`; write NAME=VALUE")
    return dict(setting.split("=", 1) for setting in settings or ())


def parsed(parse: Callable[[str], T], text: str | None, flag: str) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def recipe_alone(name: str, repo: str | None, settings: list[str] | None) -> "bisector.Recipe":
    """For a command that runs no probe, so that the recipe need not have one."""
    overrides = bisector.Overrides(repo=repo, run="true", variables=variables(settings))
    return bisector.load_recipe(name, overrides)


def finish(ending: Result | Outcome, *, as_json: bool) -> NoReturn:
    if isinstance(ending, Result):
        text, success = describe_result(ending), ending.status is Status.FOUND
    else:
        text, success = describe_outcome(ending), ending.example.symptom.passed
    print(json.dumps(ending.to_json(), indent=1) if as_json else text)
    raise typer.Exit(0 if success else 1)
