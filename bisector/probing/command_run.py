"""Run a probe that is a command or a suite, and observe how it went."""

from dataclasses import replace
from pathlib import Path

from bisector.masking import masked, with_each_text
from bisector.model import Kind, Observation, Symptom
from bisector.probing import judge, output_file
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Loaded, loaded_by
from bisector.probing.launcher import Launcher
from bisector.probing.programs import judged_as_a_program
from bisector.probing.suite_run import judge_suite, suite_variables
from bisector.probing.worker_run import run_in_worker
from bisector.process import Finished
from bisector.recipe.named import expand

_LEAST_SECONDS_TO_FIND_DEVICE = 10
"""A quick command has a short timeout, in which the worker could not even start."""


class CommandRunner:
    """The runs of one command. It remembers each driver's device, and what the loader needs."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._spec = launcher.probe.spec
        self._device_checks: dict[str, Observation] = {}
        self._icd_as_file = False
        self._library_by_name: bool | None = None
        """Whether the loader needs $OCL_ICD_FILENAMES. None until that has been tried."""

    def run(self, attempt: Attempt) -> Observation:
        if attempt.driver.library is None or self._spec.compile_only:
            return self._run_command(attempt, None)
        device_check = self._check_device(attempt)
        if not device_check.symptom.passed:
            return device_check
        return self._run_command(attempt, device_check)

    def _check_device(self, attempt: Attempt) -> Observation:
        """Have the worker look for the device, since an application cannot be asked about it."""
        identity = f"{attempt.driver.identity} {attempt.driver.device}"
        if identity in self._device_checks:
            return self._device_checks[identity]
        seconds = max(attempt.limits.seconds, _LEAST_SECONDS_TO_FIND_DEVICE)
        limits = replace(attempt.limits, seconds=seconds)
        attempt = replace(attempt, limits=limits, dump=None, variables={})
        check = run_in_worker(self._launcher, attempt, "find device")
        if check.symptom.passed:
            self._device_checks[identity] = check
        return check

    def _run_command(self, attempt: Attempt, device_check: Observation | None) -> Observation:
        run, env, loaded = self._start(attempt, device_check)
        if loaded.foreign and loaded.ours and not self._icd_as_file:
            # This command's loader adds its own drivers to a directory of ICDs. A file may stop it.
            self._icd_as_file = True
            run, env, loaded = self._start(attempt, device_check)
        if device_check and loaded.only_a_loader and self._library_by_name is None:
            # Some applications add to $OCL_ICD_VENDORS, after which their loader finds nothing.
            self._library_by_name = True
            run, env, loaded = self._start(attempt, device_check)
            self._library_by_name = loaded.ours
        symptom, results = judge_suite(self._launcher.probe, run, env)
        symptom = symptom or self._verdict(run, attempt, env)
        symptom, metric = judge.apply_patterns(self._spec, symptom, run)
        dump = self._launcher.dump(attempt, run)
        observation = self._launcher.observe(attempt, run, symptom, loaded, dump)
        facts = dict(observation.facts)
        if attempt.against and symptom.kind is Kind.WRONG_RESULT:
            facts["differs"] = [output_file.NUMBERS, output_file.TEXT]
        device = device_check.device if device_check else None
        messages = with_each_text(results.messages, masked)
        observation = replace(observation, tests=results.outcomes, messages=messages)
        if self._launcher.probe.is_reproducer:
            about = device_check.about if device_check else None
            observation = judged_as_a_program(self._launcher.probe, observation, run, about)
        versions = device_check.versions if device_check else {}
        return replace(observation, metric=metric, device=device, facts=facts, versions=versions)

    def _start(
        self, attempt: Attempt, device_check: Observation | None
    ) -> tuple[Finished, dict[str, str], Loaded]:
        """Run the command once. Returns how it ended, its environment and what it loaded."""
        env = self._launcher.prepare(attempt, icd_as_file=self._icd_as_file)
        if self._library_by_name and attempt.driver.library:
            env["OCL_ICD_FILENAMES"] = str(attempt.driver.library)
        chosen_device = None
        if device_check and attempt.driver.device:
            chosen_device = device_check.device or ""
            index = str(device_check.facts["device index"])
            env |= {"DEVICE_INDEX": index, "CL_DEVICE_INDEX": index, "PYOPENCL_CTX": f"0:{index}"}
        env |= suite_variables(self._launcher.probe, Path(env["OUTPUT_DIR"]), chosen_device)
        run = self._launcher.run(["/bin/sh", "-c", self._spec.shell_command], attempt, env)
        return run, env, loaded_by(self._launcher.scratch, attempt.driver, env.get("OPENCL_LAYERS"))

    def _verdict(self, run: Finished, attempt: Attempt, env: dict[str, str]) -> Symptom:
        """Judge the exit status, and then the output file if the probe names one."""
        symptom = judge.exit_verdict(run)
        if not symptom.passed or not self._spec.output:
            return symptom
        path = Path(env["OUTPUT_DIR"], expand(self._spec.output.file, env))
        plan = self._launcher.probe.plan
        return output_file.judge_output(plan, path, attempt.against, attempt.record)
