"""Run the job in the directory that the harness names."""

import ctypes
import json
import os
import sys
from pathlib import Path

from bisector.probing.worker.events import Events


def main() -> None:
    scratch = Path(sys.argv[1])
    # Imported first: if pyopencl is broken, the set-up is at fault and the driver is not.
    from bisector.probing.worker.job import run_job

    events = Events(scratch / "events")
    symptom = run_job(json.loads((scratch / "job.json").read_bytes()), events)
    events.tell(symptom=symptom.to_json())
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)
    os._exit(0)  # drivers crash and hang in their exit handlers, and that is not the test


if __name__ == "__main__":
    main()
