"""Start, watch, classify and reap a process tree."""

from bisector.process.run import Finished, Limits, run_process
from bisector.process.sandbox import Sandbox
from bisector.process.strays import OWNER, reap_strays

__all__ = ["OWNER", "Finished", "Limits", "Sandbox", "reap_strays", "run_process"]
