"""Choose the subcommand, and turn errors and interrupts into messages and exit codes."""

import json
import signal
import sqlite3
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from bisector.cli.bisect import bisect_command
from bisector.cli.bundle import bundle_command
from bisector.cli.cache import cache_command
from bisector.cli.capture import capture_command
from bisector.cli.check import check_command
from bisector.cli.demo import demo_command
from bisector.cli.doctor import doctor_command
from bisector.cli.explain import explain_command
from bisector.cli.handover import export_command, import_command
from bisector.cli.hunt import hunt_command
from bisector.cli.init import init_command
from bisector.cli.mark import mark_command
from bisector.cli.probe import probe_command
from bisector.cli.reduce import reduce_command
from bisector.cli.report import report_command
from bisector.cli.reproduce import reproduce_command
from bisector.cli.schema import schema_command
from bisector.cli.shell import shell_command
from bisector.cli.test import test_command
from bisector.errors import BisectError
from bisector.result import RESULT_FORMAT
from bisector.text import plain, without_credentials

_COMMANDS: dict[str, Callable[..., None]] = {
    "bisect": bisect_command,
    "test": test_command,
    "probe": probe_command,
    "capture": capture_command,
    "hunt": hunt_command,
    "check": check_command,
    "reproduce": reproduce_command,
    "explain": explain_command,
    "reduce": reduce_command,
    "report": report_command,
    "bundle": bundle_command,
    "export": export_command,
    "import": import_command,
    "demo": demo_command,
    "doctor": doctor_command,
    "init": init_command,
    "mark": mark_command,
    "shell": shell_command,
    "cache": cache_command,
    "schema": schema_command,
}
_OWN_FLAGS = ("-h", "--help", "--version", "--install-completion", "--show-completion")

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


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
    if args and args[0] not in (*_COMMANDS, *_OWN_FLAGS):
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
    message = without_credentials(plain(message))
    print(f"error: {message}", file=sys.stderr, flush=True)
    if "--json" in args:
        print(json.dumps({"format": RESULT_FORMAT, "error": message}), flush=True)
    sys.exit(2)
