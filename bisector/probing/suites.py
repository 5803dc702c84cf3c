"""Run a test of piglit or of the conformance suite, and read a suite's own verdict."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from bisector.model import Kind, Symptom
from bisector.probing.judge import PASSED

PIGLIT = (
    'exec "${PIGLIT:-piglit}" run -1 -b junit -t "$PIGLIT_TEST" ${SKIP_TESTS:+-x "$SKIP_TESTS"} '
    'cl "$OUTPUT_DIR/piglit"'
)
PIGLIT_RESULTS = "piglit/results.xml"
CTS_RESULTS = "cts.json"
CTS_SKIPPED = 156
"""The suite's -100, as an exit status."""


def listed_name(name: str) -> str:
    """A name from piglit's JUnit files, as piglit and Mesa's lists spell it. Others stay."""
    if not name.startswith("piglit."):
        return name
    return re.sub(r"^api_(?=\.)", "api", name.removeprefix("piglit.")).replace(".", "@")


def piglit_filter(names: str) -> str:
    """A `-t` pattern for tests, one a line, named as piglit lists them or as JUnit files do."""
    patterns = (
        "[@/._]".join(map(re.escape, re.split(r"[@/._]", listed_name(name)))).replace("\\*", ".*")
        for name in names.strip().splitlines()
    )
    return "|".join(f"^{pattern}$" for pattern in patterns)


def junit_results(path: Path) -> tuple[Symptom, dict[str, str]]:
    """The verdict on all the tests, and each one's outcome."""
    try:
        cases = list(ElementTree.parse(path).iter("testcase"))
    except (OSError, ElementTree.ParseError, LookupError, ValueError) as error:
        return _unreadable(path, error), {}
    outcomes: dict[str, str] = {}
    for case in cases:
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        tags = {child.tag for child in case}
        outcome = "pass"
        if tags & {"failure", "error"}:
            outcome = "crash" if case.get("status") == "crash" else "fail"
        elif "skipped" in tags or case.get("status") in ("skip", "notrun", "disabled"):
            outcome = "skip"
        if outcomes.get(name) not in ("fail", "crash"):
            outcomes[name] = outcome
    return _verdict(outcomes), outcomes


def cts_results(path: Path) -> tuple[Symptom, dict[str, str]]:
    try:
        results = json.loads(path.read_bytes())["results"]
        outcomes = {str(name): str(outcome) for name, outcome in results.items()}
        return _verdict(outcomes), outcomes
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        return _unreadable(path, error), {}


def _unreadable(path: Path, error: Exception) -> Symptom:
    why = "was not written" if isinstance(error, FileNotFoundError) else f"is unreadable: {error}"
    return Symptom(Kind.CANNOT_TELL, f"the results file {path.name} {why}", message="no results")


def _verdict(outcomes: Mapping[str, str]) -> Symptom:
    failed = sorted(name for name, outcome in outcomes.items() if outcome not in ("pass", "skip"))
    if failed:
        kind = Kind.CRASH if outcomes[failed[0]] == "crash" else Kind.FAILED
        detail = f"{len(failed)} of {len(outcomes)} failed: {', '.join(failed[:5])}"
        return Symptom(kind, detail, message=" ".join(failed)[:2000])
    if "pass" not in outcomes.values():
        why = "every test was skipped" if outcomes else "no test ran"
        return Symptom(Kind.CANNOT_TELL, why, message=why)
    return PASSED
