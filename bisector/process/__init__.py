"""Start, watch, classify and reap a process tree, here or in another root."""

from bisector.process.run import Finished, Limits, run_process
from bisector.process.sandbox import bubblewrap
from bisector.process.strays import OWNER, reap_strays
from bisector.process.system import Confinement, System

__all__ = [
    "OWNER", "Confinement", "Finished", "Limits", "System", "bubblewrap", "reap_strays",
    "run_process",
]  # fmt: skip
