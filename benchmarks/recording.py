"""Time an application with the recording layer and without it, and weigh what it records."""

import argparse
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bisector import typed_probe
from bisector.capturing.recorder import Recorder, Side, Sides
from bisector.probing.attempt import Attempt
from bisector.probing.prober import Prober
from bisector.probing.reference_runner import installed_driver
from bisector.process import Limits

_LIMITS = Limits(3600, 10**6, 1 << 40)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="+")
    parser.add_argument("--icd", default="/etc/OpenCL/vendors/pocl.icd")
    args = parser.parse_args()
    driver = installed_driver(args.icd, {}, None)
    side = Side(args.icd, partial(Attempt, driver, _LIMITS, Path(os.devnull)))
    print("| command | launches | plain | recorded | on disk |\n|---|--:|--:|--:|--:|")
    for command in args.commands:
        with TemporaryDirectory() as name:
            scratch = Path(name)
            sides = Sides(side, side, partial(Prober, scratch=scratch / "run", owner_env={}))
            application = typed_probe(command, {"timeout": "1h"})
            recorder = Recorder(application, sides, scratch / "capture", lambda event: None)
            plain = recorder.run_plainly(side)
            trace = recorder.record(side)
            assert plain.symptom.passed and trace.run.symptom.passed, trace.run.symptom
            files = [file for file in recorder.folder.rglob("*") if file.is_file()]
            megabytes = sum(file.stat().st_blocks for file in files) * 512 / 1e6
            print(
                f"| `{command}` | {len(trace.launches)} | {plain.seconds:.1f} s "
                f"| {trace.run.seconds:.1f} s | {megabytes:.1f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
