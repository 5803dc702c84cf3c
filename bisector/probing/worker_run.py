"""Have the worker do one job, and observe how it went."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bisector.errors import SetupError
from bisector.model import DeviceFacts, Kind, Observation, Symptom
from bisector.probing import judge
from bisector.probing.attempt import Attempt
from bisector.probing.input_choices import with_choices
from bisector.probing.interpreter import worker_command
from bisector.probing.isolation import loaded_by, pyopencl_has_a_loader
from bisector.probing.launcher import Launcher
from bisector.probing.programs import judged_as_a_program
from bisector.probing.worker.messages import EVENTS_FILE, JOB_FILE, Job, Task, WorkerReport
from bisector.process import Finished
from bisector.storage import require_room
from bisector.text import plain


def run_in_worker(launcher: Launcher, attempt: Attempt, task: Task) -> Observation:
    driver, scratch, probe = attempt.driver, launcher.scratch, launcher.probe
    judges_code = bool(probe.stages and (judge.patterns(probe.spec) or probe.spec.measure))
    is_asked_for = attempt.dump is not None
    if judges_code and not is_asked_for:
        attempt = replace(attempt, dump=probe.stages[-1])
    env = launcher.prepare(attempt, icd_as_file=pyopencl_has_a_loader())
    env |= {"PYOPENCL_NO_CACHE": "1", "OPENBLAS_NUM_THREADS": "1"}
    plan = launcher.probe.plan | (attempt.plan_changes or {})
    job = Job(
        task=task,
        plan=with_choices(plan, attempt.inputs) if attempt.inputs else plan,
        trials=attempt.trials,
        library=str(driver.library),
        device=driver.device,
        options=attempt.options,
        prelude=attempt.prelude,
        against=str(attempt.against.directory) if attempt.against else None,
        record=str(attempt.record.directory) if attempt.record else None,
    )
    (scratch / JOB_FILE).write_text(json.dumps(job))
    events = scratch / EVENTS_FILE
    events.touch()
    command = worker_command(driver.system, env, scratch)
    run = launcher.run([*command, str(scratch)], attempt, env, progress=events)

    report = _read_report(events)
    if not report and not run.hang:
        require_room([scratch], run.output)
        raise SetupError(f"the probe's worker cannot start: {judge.error_line(run)}")
    symptom = _symptom(run, report)
    printed_metric = None
    dump = launcher.dump(attempt, run)
    if judges_code and dump is not None:
        symptom, printed_metric = judge.judge_code(probe, symptom, run, dump)
    elif task != "find device" and not (attempt.trials and "trials" in report.get("facts", {})):
        symptom, printed_metric = judge.apply_patterns(launcher.probe.spec, symptom, run)
    loaded = loaded_by(scratch, driver, env.get("OPENCL_LAYERS"))
    observation = launcher.observe(attempt, run, symptom, loaded, dump if is_asked_for else None)
    about = DeviceFacts.from_json(report["about"]) if "about" in report else None
    if task == "run probe" and launcher.probe.is_reproducer:
        observation, about = judged_as_a_program(launcher.probe, observation, run, about), None
    return replace(
        observation,
        about=about,
        versions={name: plain(text) for name, text in report.get("versions", {}).items()},
        metric=report.get("metric") if printed_metric is None else printed_metric,
        wrong=report.get("wrong"),
        device=plain(report["device"]) if "device" in report else None,
        facts=report.get("facts", {}) | observation.facts,
    )


def _read_report(events: Path) -> WorkerReport:
    report: WorkerReport = {}
    for line in events.read_bytes().splitlines():
        with suppress(ValueError):  # A crash can leave half a line.
            report.update(json.loads(line))
    return report


def _symptom(run: Finished, report: WorkerReport) -> Symptom:
    if symptom := judge.abnormal_end(run, report.get("phase", "load")):
        return symptom
    if "symptom" in report:
        return Symptom.from_json(report["symptom"])
    detail = f"the driver ended the process: {judge.exit_verdict(run).detail or 'exit 0'}"
    return Symptom(Kind.CRASH, detail, report.get("phase"), message="exit")
