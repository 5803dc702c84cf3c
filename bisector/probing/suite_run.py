"""Give a suite its variables, and judge its run by its results and by how its process ended."""

from collections.abc import Mapping
from pathlib import Path

from bisector.model import Kind, Symptom
from bisector.probing.judge import PASSED, abnormal_end, error_line
from bisector.process import Finished
from bisector.recipe import Probe
from bisector.recipe.named import expand
from bisector.suites import cts, piglit
from bisector.suites.suite import Results, Suite, UnreadableResults
from bisector.suites.verdict import ended_early, one_test, suite_verdict


def suite_variables(probe: Probe, output: Path, device: str | None) -> dict[str, str]:
    """Return what suites read from the environment. `device` names the device, if one is chosen.

    Every command gets these, since it may be a script that starts a suite.
    """
    variables = probe.selection.variables
    if tests := (probe.spec.env | variables).get("ONLY_TEST") or probe.spec.piglit:
        variables["PIGLIT_TEST"] = piglit.piglit_filter(tests)
    if device is not None:
        variables |= {piglit.DEVICE_VARIABLE: device, **cts.DEVICE_VARIABLES}
    suite = probe.spec.suite
    if suite and suite.results_variable:
        variables[suite.results_variable] = str(output / probe.spec.results_file)
    return variables


def judge_suite(
    probe: Probe, run: Finished, env: Mapping[str, str]
) -> tuple[Symptom | None, Results]:
    """Return the symptom, or None if the exit status decides, and the results of the tests."""
    suite, died = probe.spec.suite, abnormal_end(run)
    if suite is None:
        return died, Results()
    if suite.skip_status is not None and run.status == suite.skip_status:
        return Symptom(Kind.CANNOT_TELL, "the suite skipped itself", message="skipped"), Results()
    path = Path(env["OUTPUT_DIR"], expand(probe.spec.results_file, env))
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
