"""The flags that commands share, and printing what a command returns."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, TypeVar

import typer

import bisector
from bisector.errors import InputError, SetupError
from bisector.model import Status
from bisector.outputs import describe_outcome, describe_result
from bisector.result import Outcome, Result

T = TypeVar("T")
Command = Callable[..., None]


def text(metavar: str, help: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help)


RecipeName = Annotated[str, typer.Argument(metavar="RECIPE", help="A path, or a shipped name.")]
AnyRecipe = Annotated[str | None, typer.Argument(metavar="[RECIPE]", help="A path or a name.")]
Revision = Annotated[str, typer.Argument(metavar="REV", help="The commit or the release.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Icd = Annotated[str | None, text("FILE|LIBRARY", "An installed driver: its .icd or its library.")]
Against = Annotated[str | None, text("ICD|OPTIONS", "Another driver, or options, that work.")]
Device = Annotated[str | None, text("NAME", "Part of the device's name, with --icd.")]


def _shared(
    good: Annotated[str | None, text("REV", "A commit that works.", "--good")] = None,
    bad: Annotated[str | None, text("REV", "A commit that shows the symptom.", "--bad")] = None,
    repo: Annotated[str | None, text("PATH|URL", "The repository. It is only read.")] = None,
    probe: Annotated[
        str | None, text("NAME|FILE", "The recipe's or a shipped probe, a kernel or a program.")
    ] = None,
    run: Annotated[str | None, text("COMMAND", "A command as the probe, run here.")] = None,
    test: Annotated[str | None, text("NAME", "Only this test of the suite counts.")] = None,
    whole_suite: Annotated[
        bool, typer.Option("--whole-suite", help="With --test, run the other tests too.")
    ] = False,
    timeout: Annotated[str | None, text("TIME", "When a run is a hang, such as 30s.")] = None,
    good_if: Annotated[str | None, text("PATTERN", "Output that makes a run a pass.")] = None,
    bad_if: Annotated[str | None, text("PATTERN", "Output that is the symptom.")] = None,
    skip_if: Annotated[str | None, text("PATTERN", "Output that makes a run void.")] = None,
    ulps: Annotated[str | None, text("N", "Floats may differ by this many ULPs.")] = None,
    abs: Annotated[str | None, text("X", "Numbers may differ by this much.")] = None,
    rel: Annotated[
        str | None, text("X", "Numbers may differ by this share of their value.")
    ] = None,
    options: Annotated[str | None, text("TEXT", "A kernel's build options.", "--options")] = None,
    global_size: Annotated[
        str | None, text("SIZES", "A kernel's work-items, such as 64,64.", "--global")
    ] = None,
    local_size: Annotated[
        str | None, text("SIZES", "Its work-group, such as 8,8.", "--local")
    ] = None,
    variables: Annotated[
        list[str] | None, text("NAME=VALUE", "Change one of the recipe's vars.", "--set")
    ] = None,
    pins: Annotated[
        list[str] | None, text("PROJECT=REV", "A stack's project at REV, or GOOD..BAD.", "--pin")
    ] = None,
    toolchain: Annotated[
        str | None, text("NAME", "Build with this one of the toolchains that doctor lists.")
    ] = None,
    offline: Annotated[
        bool, typer.Option("--offline", help="Fetch no toolchain; say what is missing.")
    ] = False,
    find: Annotated[
        Literal["regression", "fix"], typer.Option(help="With fix, --bad is the older end.")
    ] = "regression",
    strategy: Annotated[
        Literal["search", "git"], typer.Option(help="With git, git bisect picks every commit.")
    ] = "search",
    any_failure: Annotated[
        bool, typer.Option("--any-failure", help="Count every failure of the probe as the symptom.")
    ] = False,
    repair: Annotated[
        bool, typer.Option(help="Make commits build with fixes from the project's own history.")
    ] = True,
    hint: Annotated[
        list[str] | None, text("TEXT", "Words, files or names that point to likely commits.")
    ] = None,
    confidence: Annotated[float, text("P", "Stop when this sure.")] = 0.995,
    repeat: Annotated[int, text("N", "Run the probe at least this often on a build.")] = 1,
    budget: Annotated[str | None, text("TIME", "Start no new test after this long.")] = None,
    jobs: Annotated[int | None, text("N", "The build's $JOBS; all cores by default.")] = None,
    work_dir: Annotated[Path | None, text("DIR", "Where all state is kept.")] = None,
    wait: Annotated[str | None, text("TIME", "Wait this long for a busy work directory.")] = None,
    host: Annotated[str | None, text("SSH-TARGET", "Build here, and probe there.")] = None,
    workers: Annotated[int | None, text("N", "Build this many commits at once.")] = None,
    scheduler: Annotated[str | None, text("ADDRESS", "Build on this Dask cluster.")] = None,
    as_json: Json = False,
) -> None:
    """Declare the shared flags, as this function's parameters. It is never called."""


_SHARED = inspect.signature(_shared).parameters
SOURCE = "repo variables pins toolchain offline work_dir"
TOLERANCES = "ulps abs rel"
JUDGING = f"run timeout good_if bad_if skip_if {TOLERANCES} options global_size local_size"
BUILDING = f"{SOURCE} jobs host workers scheduler"
EVERYTHING = " ".join(_SHARED)


@dataclass(frozen=True)
class SharedFlags:
    """The shared flags of one command line."""

    values: Mapping[str, Any]

    @property
    def as_json(self) -> bool:
        return bool(self.values["as_json"])

    @property
    def overrides(self) -> "bisector.Overrides":
        values = {**self.values, "variables": self._pairs("variables", "--set", "NAME=VALUE")}
        values |= {"pins": self._pairs("pins", "--pin", "PROJECT=REV"), "directory": None}
        values["settings"] = {
            name.removesuffix("_size"): self.values[name]
            for name in (*TOLERANCES.split(), "options", "global_size", "local_size")
            if self.values[name] is not None
        }
        return bisector.Overrides(**{f.name: values[f.name] for f in fields(bisector.Overrides)})

    @property
    def options(self) -> "bisector.Options":
        from bisector.recipe.fields import parse_time

        values = {**self.values, "budget": parsed(parse_time, self.values["budget"], "--budget")}
        values["wait"] = parsed(parse_time, self.values["wait"], "--wait")
        values["hint"] = tuple(values["hint"] or ())
        return bisector.Options(**{f.name: values[f.name] for f in fields(bisector.Options)})

    def recipe(self, name: str) -> "bisector.Recipe":
        return bisector.load_recipe(name, self.overrides)

    def recipe_alone(self, name: str) -> "bisector.Recipe":
        """For a command that runs no probe, so that the recipe need not have one."""
        no_probe = {"run": "true", "probe": None, "test": None, "whole_suite": False}
        no_probe |= dict.fromkeys(("options", "global_size", "local_size"))
        return SharedFlags({**self.values, **no_probe}).recipe(name)

    def lone_probe(self, name: str | None) -> "bisector.Probe":
        """For an installed driver."""
        run, keys = self.values["run"], self.overrides.probe_keys
        if (name is None) == (run is None):
            raise InputError("give either a probe's name or file, or --run COMMAND")
        return bisector.typed_probe(run, keys) if name is None else bisector.load_probe(name, keys)

    def _pairs(self, key: str, flag: str, form: str) -> dict[str, str]:
        for pair in self.values[key] or ():
            if "=" not in pair:
                raise InputError(f"{flag}: {pair!r} has no `=`; write {form}")
        return dict(pair.split("=", 1) for pair in self.values[key] or ())


def taking(names: str, *, but: str = "") -> Callable[[Command], Command]:
    """Add these shared flags to a command. Its first parameter gets their values."""
    chosen = [flag for name, flag in _SHARED.items() if name in {*names.split()} - {*but.split()}]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**keywords: Any) -> None:
            values = {name: keywords.pop(name, flag.default) for name, flag in _SHARED.items()}
            command(SharedFlags(values), **keywords)

        own = list(inspect.signature(command).parameters.values())[1:]
        vars(with_flags)["__signature__"] = inspect.Signature([*own, *chosen])
        with_flags.__annotations__ = {each.name: each.annotation for each in (*own, *chosen)}
        return with_flags

    return decorate


def parsed(parse: Callable[[str], T], text: str | None, flag: str) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def show(record: Mapping[str, Any], text: str, *, as_json: bool) -> None:
    try:
        print(json.dumps(record, indent=1) if as_json else text, flush=True)
    except BrokenPipeError:  # which Typer would turn into a silent exit code of 1
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SetupError(
            "standard output was closed; the same command gives the result again"
        ) from None


def leave(record: Mapping[str, Any], text: str, *, success: bool, as_json: bool) -> NoReturn:
    show(record, text, as_json=as_json)
    raise typer.Exit(0 if success else 1)


def finish(ending: Result | Outcome, *, as_json: bool) -> NoReturn:
    if isinstance(ending, Result):
        text, success = describe_result(ending), ending.status is Status.FOUND
    else:
        text, success = describe_outcome(ending), ending.example.symptom.passed
    leave(ending.to_json(), text, success=success, as_json=as_json)
