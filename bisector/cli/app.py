"""Choose the subcommand, and turn errors and interrupts into messages and exit codes."""

import json
import os
import signal
import sqlite3
import sys
from difflib import get_close_matches
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from bisector.cli import cache, evidence, handover, hunting, probing, searching, set_up, triaging
from bisector.cli.flags import LAST_USED
from bisector.errors import BisectError
from bisector.masking import masked
from bisector.result import RESULT_FORMAT
from bisector.shipped_files import shipped_recipes
from bisector.text import plain

_GROUPS = {
    "It broke after an upgrade": (triaging.triage,),
    "You have an application or a kernel, and two drivers": (probing.capture, probing.probe),
    "You have two versions, or a report": (
        *(searching.bisect, searching.reproduce, searching.demo),
        *(probing.test, probing.shell, searching.mark),
    ),
    "You have a result, and need evidence": (
        *(evidence.explain, evidence.reduce, evidence.report, evidence.bundle),
        *(handover.export, handover.import_),
    ),
    "You look after a driver": (hunting.hunt, hunting.check),
    "Setting up": (set_up.doctor, set_up.init, set_up.schema, cache.cache),
}
COMMANDS = {
    command.__name__.removesuffix("_"): command for group in _GROUPS.values() for command in group
}
_WORDS = (
    ("recipe", "A YAML file that says how to build or unpack a driver at each version."),
    ("probe", "A kernel, a script or a command that says whether one version works."),
    ("launch", "One run of one kernel, with its arguments, as an application makes it."),
)
_LIKE_A_COMMAND = 0.7
_OWN_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")


class _Command(TyperCommand):
    """Lists its flags under their headings, which Typer does only in its boxed kind of help."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """With `--work-dir`, the recipe may be left out."""
        try:
            return super().parse_args(ctx, list(args))
        except typer.BadParameter as error:
            lacks_one = (
                type(error).__name__ == "MissingParameter" and self.params[0].name == "recipe"
            )
            if not (lacks_one and any(word.startswith("--work-dir") for word in args)):
                raise
            if (
                args
                and (args[0] in shipped_recipes() or os.path.isfile(args[0]))
                and self.name != "import"
            ):
                raise
        return super().parse_args(ctx, [LAST_USED, *args])

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            plain_heading = f"{parameter.param_type_name.title()}s"
            heading = getattr(parameter, "rich_help_panel", None) or plain_heading
            if row := parameter.get_help_record(ctx):
                sections.setdefault(heading, []).append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


class _Top(TyperGroup):
    """Lists the commands by what the user has."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        names = {command: name for name, command in COMMANDS.items()}
        for heading, group in _GROUPS.items():
            rows = [(f"{names[each]:9}", (each.__doc__ or "").splitlines()[0]) for each in group]
            with formatter.section(heading):
                formatter.write_dl(rows)
        with formatter.section("Words"):
            formatter.write_dl([(f"{word:9}", meaning) for word, meaning in _WORDS])
        with formatter.section("Shipped recipes"):
            formatter.write_text(", ".join(shipped_recipes()))


app = typer.Typer(
    cls=_Top,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in COMMANDS.items():
    app.command(_name, cls=_Command)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bisect-driver {version('bisect-driver')}")
        raise typer.Exit


@app.callback()
def _top(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find the package or the commit that broke an OpenCL driver. Try: bisect-driver demo

    `bisect-driver RECIPE` is short for `bisect-driver bisect RECIPE`. Exit codes: 0 found or
    passed, 1 any other ending, 2 bad input or set-up, 130 interrupted.
    """


def main() -> None:
    args = sys.argv[1:]
    if args and args[0] not in (*COMMANDS, *_OWN_FLAGS):
        _refuse_a_mistyped_command(args)
        args.insert(0, "bisect")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    command = typer.main.get_command(app)
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        command(args, prog_name="bisect-driver")
    except KeyboardInterrupt:
        sys.exit(130)
    except BisectError as error:
        _stop(str(error), args)
    except (OSError, sqlite3.DatabaseError) as error:
        _stop(f"{error}; cure that, and run the same command again to go on", args)
    except SystemExit as ending:
        if ending.code == 130:
            print("interrupted; run the same command again to go on", file=sys.stderr)
        raise


def _refuse_a_mistyped_command(args: list[str]) -> None:
    word, recipes = args[0], shipped_recipes()
    closest = get_close_matches(word.lower(), [*COMMANDS, "help", *recipes], 1, _LIKE_A_COMMAND)
    if closest and closest[0] not in recipes and not os.path.isfile(word) and word.isalpha():
        meant = "--help" if closest == ["help"] else closest[0]
        _stop(f"there is no command {word}; did you mean `bisect-driver {meant}`?", args)


def _stop(message: str, args: list[str]) -> NoReturn:
    message = masked(plain(message))
    print(f"error: {message}", file=sys.stderr, flush=True)
    if "--json" in args:
        print(json.dumps({"format": RESULT_FORMAT, "error": message}), flush=True)
    sys.exit(2)
