"""The formats of test suite: how each is run, and where its results are.

A new format is one entry in `SUITES`, under the name of its setting in `recipe/probe_schema.py`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bisector.model import Kind, Symptom
from bisector.probing.judge import PASSED, abnormal_end, error_line
from bisector.probing.suite_results import (
    Results,
    UnreadableResults,
    read_cts,
    read_cts_progress,
    read_junit_or_csv,
    read_piglit,
)
from bisector.probing.suite_verdict import ended_early, one_test, suite_verdict
from bisector.process import Finished
from bisector.recipe import Probe
from bisector.recipe.named import expand
from bisector.recipe.probe_schema import ProbeSpec
from bisector.recipe.suite_names import piglit_filter

_PIGLIT_COMMAND = (
    'exec "${PIGLIT:-piglit}" run -1 -v -b junit --junit-subtests -t "$PIGLIT_TEST" '
    '${SKIP_TESTS:+-x "$SKIP_TESTS"} cl "$OUTPUT_DIR/piglit"'
)
_CTS_RESULTS = "cts.json"
_CTS_SKIPPED = 156
"""The suite's -100, as an exit status."""


@dataclass(frozen=True)
class Suite:
    """One format of test suite."""

    command: Callable[[ProbeSpec], str]
    """The shell text that runs it."""
    results_file: Callable[[ProbeSpec], str]
    """Where it writes its results, under $OUTPUT_DIR."""
    read: Callable[[Path, str], Results]
    """Reads that file, and what the run printed. Raises OSError or UnreadableResults."""
    read_progress: Callable[[str, str], Results] | None = None
    """Reads what a run printed before it died. The test that was running gets the given outcome."""
    results_variable: str | None = None
    """The variable that tells the suite where to write that file."""
    variables: Callable[[Probe, str | None], dict[str, str]] | None = None
    """Chooses its tests, and the device of that name. Every command gets these variables, since
    it may be a script that starts this suite."""
    program: str | None = None
    """The program whose file is part of the probe's key, if the command hides its name."""
    skip_status: int | None = None
    """The exit status with which it skips itself."""
    status_tells_failure: bool = True
    """Whether a failing exit status counts when the results give no verdict."""


def _piglit_variables(probe: Probe, device: str | None) -> dict[str, str]:
    variables = {}
    if device is not None:
        variables["PIGLIT_CL_DEVICE"] = device
    only_test = (probe.spec.env | probe.selection.variables).get("ONLY_TEST")
    if tests := only_test or probe.spec.piglit:
        variables["PIGLIT_TEST"] = piglit_filter(tests)
    return variables


def _cts_variables(probe: Probe, device: str | None) -> dict[str, str]:
    """The CTS counts $CL_DEVICE_INDEX within one type of device, and by default sees only one."""
    return {} if device is None else {"CL_DEVICE_TYPE": "all"}


SUITES = {
    "junit": Suite(
        command=lambda spec: spec.command or "",
        results_file=lambda spec: spec.junit or "",
        read=read_junit_or_csv,
    ),
    "piglit": Suite(
        command=lambda spec: _PIGLIT_COMMAND,
        results_file=lambda spec: "piglit/results.xml",
        read=read_piglit,
        variables=_piglit_variables,
        program="piglit",
        status_tells_failure=False,
    ),
    "cts": Suite(
        command=lambda spec: spec.cts or "",
        results_file=lambda spec: _CTS_RESULTS,
        read=read_cts,
        read_progress=read_cts_progress,
        results_variable="CL_CONFORMANCE_RESULTS_FILENAME",
        variables=_cts_variables,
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


def suite_variables(probe: Probe, output: Path, device: str | None) -> dict[str, str]:
    """Return what suites read from the environment. `device` names the device, if one is chosen."""
    variables = probe.selection.variables
    for each in SUITES.values():
        if each.variables:
            variables |= each.variables(probe, device)
    suite = suite_of(probe.spec)
    if suite and suite.results_variable:
        variables[suite.results_variable] = str(output / suite.results_file(probe.spec))
    return variables


def judge_suite(
    probe: Probe, run: Finished, env: Mapping[str, str]
) -> tuple[Symptom | None, Results]:
    """Return the symptom, or None if the exit status decides, and the results of the tests."""
    suite, died = suite_of(probe.spec), abnormal_end(run)
    if suite is None:
        return died, Results()
    if suite.skip_status is not None and run.status == suite.skip_status:
        return Symptom(Kind.CANNOT_TELL, "the suite skipped itself", message="skipped"), Results()
    path = Path(env["OUTPUT_DIR"], expand(suite.results_file(probe.spec), env))
    try:
        results = suite.read(path, run.output)
    except (OSError, UnreadableResults) as error:
        if died:
            return _judge_a_death(probe, suite, run, died)
        why = (
            "was not written" if isinstance(error, FileNotFoundError) else f"is unreadable: {error}"
        )
        lack = Symptom(
            Kind.CANNOT_TELL, f"the results file {path.name} {why}", message="no results"
        )
        return _without_a_verdict(suite, run, lack), Results()
    if results.no_device:
        detail = f"the suite found no device: {results.no_device}"
        return Symptom(Kind.NO_DEVICE, detail, message="no device"), Results()
    if probe.selection.test and results.outcomes:
        return one_test(results, probe.selection.test)
    verdict = died or suite_verdict(results, probe.selection.lists)
    if verdict.kind is Kind.CANNOT_TELL:
        return _without_a_verdict(suite, run, verdict), results
    # Known failures explain a failing exit status. Where every test passes, nothing does.
    return None if verdict == PASSED else verdict, results


def _judge_a_death(
    probe: Probe, suite: Suite, run: Finished, died: Symptom
) -> tuple[Symptom, Results]:
    """Judge a suite that left no file, by the tests that it is known to have reached."""
    results = Results()
    if suite.read_progress and ended_early(died):
        results = suite.read_progress(run.output, "timeout" if died.hang_class else "crash")
    if not results.outcomes:
        return died, results
    last = list(results.outcomes)[-1]
    results.messages[last] = str(died)
    if (test := probe.selection.test) is None:
        return died, results
    symptom, kept = one_test(results, test)
    if "missing" in kept.outcomes.values():
        detail = f"the suite ended in {last}, before it came to {test}: {died}"
        return Symptom(Kind.CANNOT_TELL, detail, message="not reached"), Results()
    return symptom, kept


def _without_a_verdict(suite: Suite, run: Finished, lack: Symptom) -> Symptom | None:
    if run.status != 0 and suite.status_tells_failure:
        return None
    why = error_line(run)
    return Symptom(lack.kind, f"{lack.detail}: {why}", message=lack.message) if why else lack
