"""Choose the subcommand, and turn errors and interrupts into messages and exit codes."""

import json
import signal
import sqlite3
import sys
from importlib.metadata import version
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

from bisector.cli import cache, evidence, handover, hunting, probing, searching, set_up, triaging
from bisector.errors import BisectError
from bisector.masking import masked
from bisector.result import RESULT_FORMAT
from bisector.text import plain

COMMANDS = {
    command.__name__.removesuffix("_"): command
    for group in (
        (triaging.triage,),
        (searching.bisect, searching.demo, searching.reproduce, searching.mark),
        (probing.test, probing.shell, probing.probe, probing.capture),
        (hunting.hunt, hunting.check),
        (evidence.explain, evidence.reduce, evidence.report, evidence.bundle),
        (handover.export, handover.import_),
        (set_up.doctor, set_up.init, set_up.schema, cache.cache),
    )
    for command in group
}
_OWN_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")


class _Command(TyperCommand):
    """Lists its flags under their headings, which Typer does only in its boxed kind of help."""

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


app = typer.Typer(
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
    """Find the commit that broke an OpenCL driver.

    `bisect-driver RECIPE` is short for `bisect-driver bisect RECIPE`. Exit codes: 0 found or
    passed, 1 any other ending, 2 bad input or set-up, 130 interrupted.
    """


def main() -> None:
    args = sys.argv[1:]
    if args and args[0] not in (*COMMANDS, *_OWN_FLAGS):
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


def _stop(message: str, args: list[str]) -> NoReturn:
    message = masked(plain(message))
    print(f"error: {message}", file=sys.stderr, flush=True)
    if "--json" in args:
        print(json.dumps({"format": RESULT_FORMAT, "error": message}), flush=True)
    sys.exit(2)
