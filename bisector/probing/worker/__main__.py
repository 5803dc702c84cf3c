"""Run the job in the directory that the harness names."""

import ctypes
import gc
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from bisector.probing.worker.messages import EVENTS_FILE, JOB_FILE, Events


def main() -> None:
    scratch = Path(sys.argv[1])
    # This comes before the first event, so a broken pyopencl is not taken for the driver's fault.
    gc.disable()  # Collecting garbage would only slow the imports down.
    from bisector.probing.worker.job import run_job

    gc.freeze()
    gc.enable()
    events = Events(scratch / EVENTS_FILE)
    symptom = run_job(json.loads((scratch / JOB_FILE).read_bytes()), events)
    events.tell(symptom=asdict(symptom))
    sys.stdout.flush()
    sys.stderr.flush()
    ctypes.CDLL(None).fflush(None)
    # Skip the exit handlers. Drivers crash and hang in them, and that is not what is tested.
    os._exit(0)


if __name__ == "__main__":
    main()
