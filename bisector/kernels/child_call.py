"""Call native code that may crash or never return, without risk to the harness."""

import faulthandler
import os
import pickle
import signal
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def call_in_child(function: Callable[[], Result], seconds: int) -> Result | None:
    """Call the function in a forked process. Returns None if that fails or runs out of time."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            faulthandler.disable()
            # Python's own handlers would wait for the native code to return.
            for number in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            signal.alarm(seconds)
            os.close(reading)
            with open(writing, "wb") as pipe:
                pickle.dump(function(), pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as answer:
        data = answer.read()
    _, status = os.waitpid(child, 0)
    result: Result | None = pickle.loads(data) if status == 0 else None
    return result
