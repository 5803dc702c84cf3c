"""The errors that end a run with exit code 2 and a message in place of a traceback."""


class BisectError(Exception):
    """Something that the user can cure. The message names the cause and the cure."""


class InputError(BisectError):
    """A recipe, probe file, flag or revision is wrong."""


class MissingSecret(InputError):
    """A command needs a secret that only an earlier one was given."""


class SetupError(BisectError):
    """The machine is at fault, so what just happened says nothing about any commit."""


class CannotError(Exception):
    """A part of the evidence cannot be had, and the rest goes on. The message says why."""
