"""The `bisect-driver` command: one file for each subcommand, which parses, calls and prints."""

from bisector.cli.app import main

__all__ = ["main"]
