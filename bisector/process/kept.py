"""The name under which `evidence/cvise.py` imports `RunningCommand`."""

from bisector.process.command import RunningCommand

Kept = RunningCommand
