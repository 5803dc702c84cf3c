"""The `bisect-driver` command: each subcommand parses, calls and prints."""

import os
import signal

__all__ = ["main"]


def main() -> None:
    # Loading the command takes a moment, in which Ctrl-C would print a traceback.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from bisector.cli import app

    app.main()
