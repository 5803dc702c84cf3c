"""Read each test's outcome from what a suite wrote, as its tool really writes it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from sys import intern
from xml.etree import ElementTree

from bisector.recipe.lists import EXPECTED_FAILURE
from bisector.recipe.suite_names import (
    PIGLIT,
    name_and_status,
    normalised_name,
    undoubled,
)
from bisector.text import plain

HARMLESS = ("pass", "skip")
"""Any other outcome is a failure."""
ENDS_EARLY = ("crash", "timeout", "incomplete")

_LONGEST_MESSAGE = 300
_BEST_FIRST = ["skip", "pass", "warn", "fail", "crash", "timeout", "incomplete"]
_TELLING_LINE = re.compile(
    r"^.*(?:error|fail|assert|mismatch|expect|wrong|abort|could not|cannot).*$", re.I | re.M
)
_PIGLIT_FOOTER = re.compile(r"^(?:pid|start time|end time): .*$", re.M)
_PIGLIT_LACKS_THE_DEVICE = re.compile(r"Could not find (?:device|platform).*")
_PIGLIT_EARLY_END = re.compile(rf"^({'|'.join(ENDS_EARLY)}): (.*\S)", re.M)
_CTS_PROGRESS = re.compile(r"^(\w+)(\.\.\.| passed| FAILED| test not supported)\s*$", re.M)
_CTS_OUTCOMES = {" passed": "pass", " FAILED": "fail", " test not supported": "skip"}
_DEQP_OUTCOMES = {
    # The runner counts a warning as a success, and calls a test a flake if it passed at last.
    **dict.fromkeys(("pass", "unexpectedpass", "warn", "flake", "knownflake"), "pass"),
    **{word: word for word in ("fail", "crash", "timeout", "skip", "missing", EXPECTED_FAILURE)},
}


class UnreadableResults(Exception):
    """A results file that is not in its format. The message says how."""


@dataclass
class Results:
    """What one run of a suite says about its tests."""

    outcomes: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    """What the tests that failed said."""
    no_device: str | None = None
    """The suite's complaint, if it could not find the device."""

    def add(self, name: str, outcome: str, message: str = "") -> None:
        """Record a test. If a name comes twice, its first failure stands."""
        if self.outcomes.get(name, "pass") not in HARMLESS:
            return
        # Many runs of a large suite are in memory at once, and so they share their names.
        self.outcomes[intern(name)] = intern(outcome)
        if message:
            self.messages[name] = message


def read_junit_or_csv(path: Path, output: str) -> Results:
    return _read_csv(path) if path.suffix.lower() == ".csv" else _read_junit(path)[0]


def read_piglit(path: Path, output: str) -> Results:
    """Read the tests and their subtests. A test has the worst outcome of its subtests.

    The file does not say that a test crashed after some subtests. Only the runner's output does.
    """
    results, subtests = _read_junit(path)
    early_ends = {normalised_name(name): word for word, name in _PIGLIT_EARLY_END.findall(output)}
    for test, names in subtests.items():
        worst = max(names, key=lambda name: _BEST_FIRST.index(results.outcomes[name]))
        outcome = early_ends.get(normalised_name(test), results.outcomes[worst])
        results.add(test, outcome, results.messages.get(worst, ""))
    return results


def _read_junit(path: Path) -> tuple[Results, dict[str, list[str]]]:
    """Return the results, and the subtests of each piglit test that has some."""
    results = Results()
    names: list[str] = []
    subtests = {}
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "testcase":
                names.append(_add_case(results, element))
                element.clear()
            elif element.tag == "testsuite" and element.get("name", "").startswith(PIGLIT):
                if count := len(element.findall("testcase")):
                    subtests[element.get("name", "")] = names[-count:]
                    failed = [n for n in names[-count:] if results.outcomes[n] not in HARMLESS]
                    results.messages |= dict.fromkeys(failed, _message(element) if failed else "")
                element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UnreadableResults(error) from None
    return results, subtests


def _add_case(results: Results, case: ElementTree.Element) -> str:
    name = undoubled(".".join(filter(None, (case.get("classname"), case.get("name")))))
    outcome = _outcome(case)
    results.add(name, outcome, "" if outcome in HARMLESS else _message(case))
    if outcome == "warn" and (said := _PIGLIT_LACKS_THE_DEVICE.search("".join(case.itertext()))):
        results.no_device = said[0]
    return name


def _outcome(case: ElementTree.Element) -> str:
    status = case.get("status")
    tags = {child.tag: child for child in case}
    if "skipped" in tags:
        # CTest calls a test whose program is missing skipped, and yet fails the run for it.
        return "fail" if tags["skipped"].get("message") == "Unable to find executable" else "skip"
    if status in (*ENDS_EARLY, "warn", "fail"):
        return status
    if "failure" in tags or "error" in tags:
        return "fail"
    return "skip" if status in ("skip", "notrun", "disabled") else "pass"


def _message(element: ElementTree.Element) -> str:
    """Quote the failure's own message and text, and the first line of output that names a fault."""
    parts = []
    for child in element:
        if child.tag in ("failure", "error", "skipped"):
            parts += [child.get("message", ""), child.text or ""]
    errors = _PIGLIT_FOOTER.sub("", element.findtext("system-err", ""))
    printed = element.findtext("system-out", "")
    if telling := _TELLING_LINE.search(f"{errors}\n{printed}"):
        parts.append(telling[0])
    elif not any(parts):
        parts.append((errors.strip() or printed.strip()).rpartition("\n")[2])
    lines = (" ".join(plain(part[: 4 * _LONGEST_MESSAGE]).split()) for part in parts)
    return " / ".join(dict.fromkeys(filter(None, lines)))[:_LONGEST_MESSAGE]


def _read_csv(path: Path) -> Results:
    """Read deqp-runner's `results.csv`."""
    results = Results()
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.startswith("#"):
            continue
        name, status = name_and_status(line)
        if status not in _DEQP_OUTCOMES:
            raise UnreadableResults(f"line {number} is not `NAME,Status,SECONDS`")
        results.add(name, _DEQP_OUTCOMES[status])
    return results


def read_cts(path: Path, output: str) -> Results:
    results = Results()
    try:
        for name, outcome in json.loads(path.read_bytes())["results"].items():
            results.add(str(name), str(outcome))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableResults(error) from None
    return results


def read_cts_progress(output: str, early_end: str) -> Results:
    """Read how far the CTS came before it died. It writes its file only after the last test."""
    results = Results()
    running = None
    for name, ending in _CTS_PROGRESS.findall(output):
        if ending == "...":
            running = running or name
        elif re.search(rf"^{name}\.\.\.", output, re.M):
            results.add(name, _CTS_OUTCOMES[ending])
            running = None
    if running is None:
        return Results()
    results.add(running, early_end)
    return results
