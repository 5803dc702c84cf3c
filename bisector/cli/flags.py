"""The flags that commands share. Each command names those that it uses, with `taking`."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, TypeVar

import typer

import bisector
from bisector.errors import InputError, SetupError
from bisector.masking import masked, with_each_text

T = TypeVar("T")
Command = Callable[..., None]


def option(metavar: str | None, help: str, *names: str, heading: str | None = None) -> object:
    """Declare a flag. One with no heading is listed first in `--help`."""
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=heading)


_history = partial(option, heading="History")
_probe = partial(option, heading="The probe")
_judging = partial(option, heading="Judging a run")
_installed = partial(option, heading="Installed drivers")
_search = partial(option, heading="Search")
_builds = partial(option, heading="Builds")
_running = partial(option, heading="Running")

LAST_USED = "(the work directory's)"
"""This stands for a recipe that was left out, where `--work-dir` was given."""

Text = str | None
Texts = list[str] | None
RecipeName = Annotated[str, typer.Argument(metavar="RECIPE", help="A path, or a shipped name.")]
AnyRecipe = Annotated[Text, typer.Argument(metavar="[RECIPE]", help="A path, or a shipped name.")]
Revision = Annotated[str, typer.Argument(metavar="REV", help="The commit or the release.")]
Included = Annotated[
    list[Path] | None, option("FILE", "Pack this file, though it is hidden or may hold a key.")
]

SOURCE = "repo variables pins toolchain offline work_dir"
PATTERNS = "timeout good_if bad_if skip_if must_print ulps abs rel"
JUDGING = f"run {PATTERNS} options global_size local_size compile_for measure"
PROBING = f"probe {JUDGING} repeat host"
SEARCHING = f"{SOURCE} {PROBING} strategy any_failure hint confidence budget"
SEARCHING += " jobs workers scheduler wait as_json"


@dataclass(frozen=True)
class Flags:
    """The shared flags of one command line. Those that the command does not take are defaults."""

    repo: Annotated[Text, _history("PATH|URL", "The repository. It is only read.")] = None
    good: Annotated[Text, _history("REV", "A commit that works.", "--good")] = None
    bad: Annotated[Text, _history("REV", "A commit that shows the symptom.", "--bad")] = None
    pins: Annotated[
        Texts, _history("PROJECT=REV", "A stack's project at REV, or GOOD..BAD.", "--pin")
    ] = None

    probe: Annotated[
        Text, _probe("NAME|FILE", "The recipe's or a shipped probe, a file, a kernel or a program.")
    ] = None
    run: Annotated[Text, _probe("COMMAND", "A command as the probe, run where you type it.")] = None
    test: Annotated[Text, _probe("NAME", "Only this test of the suite counts.")] = None
    whole_suite: Annotated[
        bool, _probe(None, "With --test, run the other tests too.", "--whole-suite")
    ] = False
    options: Annotated[Text, _probe("TEXT", "A kernel's build options.", "--options")] = None
    global_size: Annotated[Text, _probe("SIZES", "Its work-items, as in 64,64.", "--global")] = None
    local_size: Annotated[Text, _probe("SIZES", "Its work-group, as in 8,8.", "--local")] = None
    compile_for: Annotated[Text, _probe("GPU", "Only compile, for a GPU that is not here.")] = None
    measure: Annotated[
        Text, _probe("WHAT", "With --compile-for: size, instructions, registers or spills.")
    ] = None

    timeout: Annotated[Text, _judging("TIME", "When a run is a hang, such as 30s.")] = None
    good_if: Annotated[Text, _judging("PATTERN", "Output that makes a run a pass.")] = None
    bad_if: Annotated[Text, _judging("PATTERN", "Output that is the symptom.")] = None
    skip_if: Annotated[Text, _judging("PATTERN", "Output that makes a run void.")] = None
    must_print: Annotated[Text, _judging("PATTERN", "Output without which a run fails.")] = None
    ulps: Annotated[Text, _judging("N", "Floats may differ by this many ULPs.")] = None
    abs: Annotated[Text, _judging("X", "Numbers may differ by this much.")] = None
    rel: Annotated[Text, _judging("X", "Numbers may differ by this share of their value.")] = None

    icd: Annotated[
        Texts, _installed("FILE|LIBRARY", "A driver's .icd file or library. Several are compared.")
    ] = None
    against: Annotated[Text, _installed("ICD|OPTIONS", "A driver or options that work.")] = None
    device: Annotated[Text, _installed("NAME", "Part of the device's name.")] = None

    find: Annotated[
        Literal["regression", "fix"], _search(None, "With fix, --bad is the older end.")
    ] = "regression"
    strategy: Annotated[
        Literal["search", "git"], _search(None, "With git, git bisect picks every commit.")
    ] = "search"
    any_failure: Annotated[
        bool, _search(None, "Count every failure of the probe as the symptom.", "--any-failure")
    ] = False
    hint: Annotated[Texts, _search("TEXT", "Words or files that point to likely commits.")] = None
    confidence: Annotated[float, _search("P", "Stop when this sure.")] = 0.995

    variables: Annotated[Texts, _builds("NAME=VALUE", "Change one of the vars.", "--set")] = None
    toolchain: Annotated[Text, _builds("NAME", "One of the toolchains that doctor lists.")] = None
    offline: Annotated[bool, _builds(None, "Fetch no toolchain.", "--offline")] = False
    repair: Annotated[bool, _builds(None, "Make commits build with the project's fixes.")] = True
    jobs: Annotated[int | None, _builds("N", "The build's $JOBS; all cores by default.")] = None
    workers: Annotated[int | None, _builds("N", "Build this many commits at once.")] = None
    scheduler: Annotated[Text, _builds("ADDRESS", "Build on this Dask cluster.")] = None

    repeat: Annotated[int, _running("N", "Run the probe at least this often on a driver.")] = 1
    budget: Annotated[Text, _running("TIME", "Start no new test after this long.")] = None
    host: Annotated[Text, _running("SSH-TARGET", "Build here, and probe there.")] = None
    work_dir: Annotated[Path | None, _running("DIR", "Where all state is kept.")] = None
    wait: Annotated[Text, _running("TIME", "Wait this long for a busy work directory.")] = None
    as_json: Annotated[bool, _running(None, "Print one JSON object and no more.", "--json")] = False

    earlier: "bisector.Overrides | None" = None
    """Where no recipe was named: the flags of the work directory's last bisection."""

    def to_overrides(self) -> "bisector.Overrides":
        settings = {"options": self.options, "global": self.global_size, "local": self.local_size}
        settings |= {"ulps": self.ulps, "abs": self.abs, "rel": self.rel}
        settings |= {"compile-for": self.compile_for, "measure": self.measure}
        values = vars(self).copy()
        values["directory"] = None
        values["variables"] = _pairs(self.variables, "--set", "NAME=VALUE")
        values["pins"] = _pairs(self.pins, "--pin", "PROJECT=REV")
        values["settings"] = {key: text for key, text in settings.items() if text is not None}
        given = bisector.Overrides(**{f.name: values[f.name] for f in fields(bisector.Overrides)})
        return given.over(self.earlier) if self.earlier else given

    def to_options(self) -> "bisector.Options":
        from bisector.recipe.fields import parse_time

        values = vars(self).copy()
        values["budget"] = parsed(parse_time, self.budget, "--budget")
        values["wait"] = parsed(parse_time, self.wait, "--wait")
        values["hint"] = tuple(self.hint or ())
        return bisector.Options(**{f.name: values[f.name] for f in fields(bisector.Options)})

    def recipe(self, name: str) -> "bisector.Recipe":
        return bisector.load_recipe(name, self.to_overrides())

    def recipe_alone(self, name: str) -> "bisector.Recipe":
        """For a command that runs no probe, so that the recipe need not have one."""
        no_probe = replace(self.to_overrides(), run="true", probe=None, settings={})
        return bisector.load_recipe(name, replace(no_probe, test=None, whole_suite=False))

    def lone_probe(self, name: str | None) -> "bisector.Probe":
        """For an installed driver."""
        keys = self.to_overrides().probe_keys
        if name is not None and self.run is None:
            return bisector.load_probe(name, keys)
        if name is None and self.run is not None:
            return bisector.typed_probe(self.run, keys)
        raise InputError("give either a probe's name or file, or --run COMMAND")

    def show(self, record: Mapping[str, object], text: str, *, indent: int | None = 1) -> None:
        """Print the record with --json, and the text without."""
        record, text = with_each_text((record, text), masked)
        try:
            print(json.dumps(record, indent=indent) if self.as_json else text, flush=True)
        except BrokenPipeError:  # which Typer would turn into a silent exit code of 1
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            message = "standard output was closed; the same command gives the result again"
            raise SetupError(message) from None

    def finish(self, record: Mapping[str, object], text: str, *, success: bool = True) -> NoReturn:
        self.show(record, text)
        raise typer.Exit(0 if success else 1)


def taking(names: str) -> Callable[[Command], Command]:
    """Add these fields of `Flags` to a command's own flags. Its first parameter gets the values."""
    shared = inspect.signature(Flags).parameters
    chosen = [shared[name] for name in sorted(set(names.split()), key=list(shared).index)]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**keywords: Any) -> None:
            flags = Flags(**{each.name: keywords.pop(each.name) for each in chosen})
            if keywords.get("recipe") == LAST_USED:
                flags, keywords["recipe"] = _as_last_used(flags)
            command(flags, **keywords)

        own = list(inspect.signature(command).parameters.values())[1:]
        vars(with_flags)["__signature__"] = inspect.Signature([*own, *chosen])
        with_flags.__annotations__ = {each.name: each.annotation for each in (*own, *chosen)}
        return with_flags

    return decorate


def _as_last_used(flags: Flags) -> tuple[Flags, str]:
    from bisector.workspace.ending import read_ending

    ending = read_ending(flags.work_dir) if flags.work_dir else None
    if ending is None:
        raise InputError(f"{flags.work_dir} holds no bisection; name a recipe")
    earlier = ending.overrides
    if flags.probe or flags.run:
        earlier = earlier.without_probe_flags()
    if ending.find == "fix":
        flags = replace(flags, find="fix")
    flags = replace(flags, host=flags.host or ending.host, repair=flags.repair and ending.repair)
    any_failure = flags.any_failure or ending.any_failure
    return replace(flags, earlier=earlier, any_failure=any_failure), ending.recipe


def parsed(parse: Callable[[str], T], text: str | None, flag: str) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def _pairs(texts: Texts, flag: str, form: str) -> dict[str, str]:
    for pair in texts or ():
        if "=" not in pair:
            raise InputError(f"{flag}: {pair!r} has no `=`; write {form}")
    return dict(pair.split("=", 1) for pair in texts or ())
