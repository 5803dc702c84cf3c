"""deqp-runner's lines of `NAME,Status`, which its results and Mesa's lists are made of."""

import csv
import re
from pathlib import Path

from bisector.suites.suite import EXPECTED_FAILURE, Results, UnreadableResults

_OUTCOMES = {
    # The runner counts a warning as a success, and calls a test a flake if it passed at last.
    **dict.fromkeys(("pass", "unexpectedpass", "warn", "flake", "knownflake"), "pass"),
    **{word: word for word in ("fail", "crash", "timeout", "skip", "missing", EXPECTED_FAILURE)},
}


def read_csv(path: Path) -> Results:
    """Read deqp-runner's `results.csv`."""
    results = Results()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        name, status = name_and_status(line)
        if status not in _OUTCOMES:
            raise UnreadableResults(f"line {number} is not `NAME,Status,SECONDS`")
        results.add(name, _OUTCOMES[status])
    return results


def name_and_status(line: str) -> tuple[str, str]:
    """Split a line of deqp-runner's `NAME,Status[,SECONDS]`. The status comes in lower case."""
    fields = next(csv.reader([line], skipinitialspace=True)) if '"' in line else line.split(",")
    if len(fields) > 2 and re.fullmatch(r"[\d.e+-]*", fields[-1].strip()):
        fields.pop()
    if len(fields) < 2:
        return line, ""
    status = fields.pop().strip().lower()
    # What a test does now is in the brackets of `UnexpectedImprovement(Skip)`.
    if improvement := re.fullmatch(r"unexpectedimprovement(?:\((\w+)\))?", status):
        status = improvement[1] or "pass"
    return ",".join(fields).strip(), status
