"""The formats of test suite: how each is run, and how its own verdict is read.

A new format is one entry in `SUITES`, under the name of its setting in `recipe/probe_schema.py`.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from bisector.model import Kind, Symptom
from bisector.probing.judge import PASSED, error_line
from bisector.process import Finished
from bisector.recipe.named import expand
from bisector.recipe.probe_schema import ProbeSpec

Outcomes = dict[str, str]
"""For each test, `pass`, `skip`, `crash` or `fail`. Any other outcome counts as a failure."""

_PIGLIT_COMMAND = (
    'exec "${PIGLIT:-piglit}" run -1 -b junit -t "$PIGLIT_TEST" ${SKIP_TESTS:+-x "$SKIP_TESTS"} '
    'cl "$OUTPUT_DIR/piglit"'
)
_CTS_RESULTS = "cts.json"
_CTS_SKIPPED = 156
"""The suite's -100, as an exit status."""
_NAMES_SHOWN = 5
"""The failed tests that fit in a line of a report."""
_LONGEST_MESSAGE = 2000
"""Characters. Every run stores its message, and a suite may have thousands of failures."""


class UnreadableResults(Exception):
    """A results file that is not in its format. The message says how."""


@dataclass(frozen=True)
class Suite:
    """One format of test suite. Each function is given the probe's settings."""

    command: Callable[[ProbeSpec], str]
    """The shell text that runs it."""
    results_file: Callable[[ProbeSpec], str]
    """Where it writes its results, under $OUTPUT_DIR."""
    read: Callable[[Path], Outcomes]
    """Reads that file. Raises OSError or UnreadableResults."""
    results_variable: str | None = None
    """The variable that tells the suite where to write that file."""
    variables: Callable[[ProbeSpec, str | None], dict[str, str]] | None = None
    """Chooses its tests, and the device of that name. Every command gets these variables, since
    it may be a script that starts this suite."""
    program: str | None = None
    """The program whose file is part of the probe's key, if the command hides its name."""
    skip_status: int | None = None
    """The exit status with which it skips itself."""
    status_tells_failure: bool = True
    """Whether a failing exit status counts when the results give no verdict."""


def _read_junit(path: Path) -> Outcomes:
    try:
        cases = list(ElementTree.parse(path).iter("testcase"))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UnreadableResults(error) from None
    outcomes: Outcomes = {}
    for case in cases:
        name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
        # If a name comes twice, its first failure stands.
        if outcomes.get(name) not in ("fail", "crash"):
            outcomes[name] = _junit_outcome(case)
    return outcomes


def _junit_outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if "failure" in tags or "error" in tags:
        return "crash" if case.get("status") == "crash" else "fail"
    if "skipped" in tags or case.get("status") in ("skip", "notrun", "disabled"):
        return "skip"
    return "pass"


def _read_cts(path: Path) -> Outcomes:
    try:
        results = json.loads(path.read_bytes())["results"]
        return {str(name): str(outcome) for name, outcome in results.items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableResults(error) from None


def listed_name(name: str) -> str:
    """Respell a name from piglit's JUnit files as piglit and Mesa list it. Other names stay."""
    if not name.startswith("piglit."):
        return name
    return re.sub(r"^api_(?=\.)", "api", name.removeprefix("piglit.")).replace(".", "@")


def piglit_filter(names: str) -> str:
    """Make a `-t` pattern for tests, one a line, named as piglit or its JUnit files do."""
    separator = "[@/._]"
    patterns = []
    for name in names.strip().splitlines():
        parts = [re.escape(part) for part in re.split(separator, listed_name(name))]
        patterns.append(separator.join(parts).replace(r"\*", ".*"))
    return "|".join(f"^{pattern}$" for pattern in patterns)


def _piglit_variables(spec: ProbeSpec, device: str | None) -> dict[str, str]:
    variables = {}
    if device is not None:
        variables["PIGLIT_CL_DEVICE"] = device
    if tests := spec.env.get("ONLY_TEST") or spec.piglit:
        variables["PIGLIT_TEST"] = piglit_filter(tests)
    return variables


SUITES = {
    "junit": Suite(
        command=lambda spec: spec.command or "",
        results_file=lambda spec: spec.junit or "",
        read=_read_junit,
    ),
    "piglit": Suite(
        command=lambda spec: _PIGLIT_COMMAND,
        results_file=lambda spec: "piglit/results.xml",
        read=_read_junit,
        variables=_piglit_variables,
        program="piglit",
        status_tells_failure=False,
    ),
    "cts": Suite(
        command=lambda spec: spec.cts or "",
        results_file=lambda spec: _CTS_RESULTS,
        read=_read_cts,
        results_variable="CL_CONFORMANCE_RESULTS_FILENAME",
        skip_status=_CTS_SKIPPED,
    ),
}


def suite_of(spec: ProbeSpec) -> Suite | None:
    return SUITES[spec.suite_format] if spec.suite_format else None


def shell_command(spec: ProbeSpec) -> str:
    """Return the shell text that a probe runs. It is empty for a probe that the worker runs."""
    if suite := suite_of(spec):
        return suite.command(spec)
    return spec.command or ""


def suite_variables(spec: ProbeSpec, output: Path, device: str | None) -> dict[str, str]:
    """Return what suites read from the environment. `device` names the device, if one is chosen."""
    variables: dict[str, str] = {}
    for each in SUITES.values():
        if each.variables:
            variables |= each.variables(spec, device)
    suite = suite_of(spec)
    if suite and suite.results_variable:
        variables[suite.results_variable] = str(output / suite.results_file(spec))
    return variables


def judge_suite(
    spec: ProbeSpec, run: Finished, env: Mapping[str, str]
) -> tuple[Symptom | None, Outcomes]:
    """Return the suite's verdict, or None if the exit status decides, and each test's outcome."""
    suite = suite_of(spec)
    if suite is None:
        return None, {}
    if suite.skip_status is not None and run.status == suite.skip_status:
        return Symptom(Kind.CANNOT_TELL, "the suite skipped itself", message="skipped"), {}
    path = Path(env["OUTPUT_DIR"], expand(suite.results_file(spec), env))
    verdict, outcomes = _read_results(suite, path)
    if verdict.passed:
        return None, outcomes
    if verdict.kind is Kind.CANNOT_TELL:
        if run.status != 0 and suite.status_tells_failure:
            return None, outcomes
        if why := error_line(run):
            verdict = replace(verdict, detail=f"{verdict.detail}: {why}")
    return verdict, outcomes


def _read_results(suite: Suite, path: Path) -> tuple[Symptom, Outcomes]:
    try:
        outcomes = suite.read(path)
    except FileNotFoundError:
        why = "was not written"
    except (OSError, UnreadableResults) as error:
        why = f"is unreadable: {error}"
    else:
        return _verdict(outcomes), outcomes
    detail = f"the results file {path.name} {why}"
    return Symptom(Kind.CANNOT_TELL, detail, message="no results"), {}


def _verdict(outcomes: Outcomes) -> Symptom:
    failed = sorted(name for name, outcome in outcomes.items() if outcome not in ("pass", "skip"))
    if failed:
        kind = Kind.CRASH if outcomes[failed[0]] == "crash" else Kind.FAILED
        detail = f"{len(failed)} of {len(outcomes)} failed: {', '.join(failed[:_NAMES_SHOWN])}"
        return Symptom(kind, detail, message=" ".join(failed)[:_LONGEST_MESSAGE])
    if "pass" not in outcomes.values():
        why = "every test was skipped" if outcomes else "no test ran"
        return Symptom(Kind.CANNOT_TELL, why, message=why)
    return PASSED
