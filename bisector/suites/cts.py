"""The programs of the OpenCL conformance suite."""

import json
import re
from pathlib import Path

from bisector.suites.suite import Results, Suite, UnreadableResults

DEVICE_VARIABLES = {"CL_DEVICE_TYPE": "all"}
"""The CTS counts $CL_DEVICE_INDEX within one type of device, and by default sees only one."""
_SKIPPED = 156
"""The suite's -100, as an exit status."""
_PROGRESS = re.compile(r"^(\w+)(\.\.\.| passed| FAILED| test not supported)\s*$", re.M)
_OUTCOMES = {" passed": "pass", " FAILED": "fail", " test not supported": "skip"}


def _read(path: Path, output: str) -> Results:
    results = Results()
    try:
        for name, outcome in json.loads(path.read_bytes())["results"].items():
            results.add(str(name), str(outcome))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableResults(error) from None
    return results


def _read_progress(output: str, early_end: str) -> Results:
    """Read how far the CTS came before it died. It writes its file only after the last test."""
    results = Results()
    running = None
    for name, ending in _PROGRESS.findall(output):
        if ending == "...":
            running = running or name
        elif re.search(rf"^{name}\.\.\.", output, re.M):
            results.add(name, _OUTCOMES[ending])
            running = None
    if running is None:
        return Results()
    results.add(running, early_end)
    return results


SUITE = Suite(
    _read,
    results_file="cts.json",
    read_progress=_read_progress,
    results_variable="CL_CONFORMANCE_RESULTS_FILENAME",
    skip_status=_SKIPPED,
)
