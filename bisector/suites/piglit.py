"""The `cl` profile of piglit."""

import re
from pathlib import Path

from bisector.suites.junit import read_junit
from bisector.suites.names import listed_name, same_test
from bisector.suites.suite import ENDS_EARLY, Results, Suite

DEVICE_VARIABLE = "PIGLIT_CL_DEVICE"
_COMMAND = (
    'exec "${PIGLIT:-piglit}" run -1 -v -b junit --junit-subtests -t "$PIGLIT_TEST" '
    '${SKIP_TESTS:+-x "$SKIP_TESTS"} cl "$OUTPUT_DIR/piglit"'
)
_BEST_FIRST = ["skip", "pass", "warn", "fail", "crash", "timeout", "incomplete"]
_EARLY_END = re.compile(rf"^({'|'.join(ENDS_EARLY)}): (.*\S)", re.M)
_SEPARATOR = "[@/.]"


def read_piglit(path: Path, output: str) -> Results:
    """Read the tests and their subtests. A test has the worst outcome of its subtests.

    The file does not say that a test crashed after some subtests. Only the runner's output does.
    """
    results, subtests = read_junit(path)
    early_ends = _EARLY_END.findall(output)
    for test, names in subtests.items():
        worst = max(names, key=lambda name: _BEST_FIRST.index(results.outcomes[name]))
        ends = (word for word, name in early_ends if same_test(name, test))
        results.add(test, next(ends, results.outcomes[worst]), results.messages.get(worst, ""))
    return results


def piglit_filter(names: str) -> str:
    """Make a `-t` pattern for tests, one a line. A subtest's name chooses the test that has it."""
    patterns = []
    for name in names.strip().splitlines():
        groups = [
            re.escape(group).replace("_", "[._]").replace(r"\*", ".*")
            for group in re.split(_SEPARATOR, listed_name(name))
        ]
        lengths = [len(groups)] if "*" in name else range(1, len(groups) + 1)
        patterns += [_SEPARATOR.join(groups[:length]) for length in lengths]
    return "|".join(f"^{pattern}$" for pattern in dict.fromkeys(patterns))


SUITE = Suite(
    read_piglit,
    command=_COMMAND,
    results_file="piglit/results.xml",
    program="piglit",
    status_tells_failure=False,
)
