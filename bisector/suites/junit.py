"""JUnit files, as any command may write them."""

import re
from pathlib import Path
from xml.etree import ElementTree

from bisector.suites import deqp
from bisector.suites.names import PIGLIT, undoubled
from bisector.suites.suite import ENDS_EARLY, HARMLESS, Results, Suite, UnreadableResults
from bisector.text import plain

_LONGEST_MESSAGE = 300
_TELLING_LINE = re.compile(
    r"^.*(?:error|fail|assert|mismatch|expect|wrong|abort|could not|cannot).*$", re.I | re.M
)
_PIGLIT_FOOTER = re.compile(r"^(?:pid|start time|end time): .*$", re.M)
_PIGLIT_LACKS_THE_DEVICE = re.compile(r"Could not find (?:device|platform).*")


def read_junit_or_csv(path: Path, output: str) -> Results:
    return deqp.read_csv(path) if path.suffix.lower() == ".csv" else read_junit(path)[0]


def read_junit(path: Path) -> tuple[Results, dict[str, list[str]]]:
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
    if "skipped" in tags and not tags.keys() & {"failure", "error"}:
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


SUITE = Suite(read_junit_or_csv)
